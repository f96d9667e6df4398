"""Sends systemd's notifications: readiness, status and watchdog pings. See sd_notify(3)."""

import logging
import os
import re
import socket

log = logging.getLogger(__name__)


def notify_systemd(assignment: str) -> None:
    """Send an `assignment` such as "READY=1". Do nothing unless NOTIFY_SOCKET is set."""
    if address := re.sub("^@", "\0", os.environ.get("NOTIFY_SOCKET", "")):
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto(assignment.encode(errors="replace"), socket.MSG_DONTWAIT, address)
        except OSError as error:
            log.debug("Cannot notify systemd: %s", error)
