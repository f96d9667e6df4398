"""A real MQTT broker on loopback, and a subscriber to it."""

import getpass
import os
import shutil
import socket
import ssl
import subprocess
import time
from contextlib import contextmanager
from queue import Empty, SimpleQueue

import pytest
from paho.mqtt import client as paho

TIMEOUT_S = 15
_NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
_CALLBACK_API_ARGUMENTS = (
    [paho.CallbackAPIVersion.VERSION2] if hasattr(paho, "CallbackAPIVersion") else []
)


def _find_program(name):
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    return path or pytest.skip(f"{name} is not installed")


def make_authority(directory, name):
    """A certificate authority with no extensions beyond openssl's own, as in mosquitto-tls(7)."""
    _run_openssl(
        directory, f"req -x509 {_NEW_KEY} -subj /CN={name} -keyout {name}.key -out {name}.pem"
    )
    return directory / f"{name}.pem"


def _issue_certificate(directory, address):
    (directory / "names").write_text(f"subjectAltName=IP:{address}\n")
    _run_openssl(
        directory, f"req -new {_NEW_KEY} -subj /CN=broker -keyout broker.key -out broker.csr"
    )
    signed_by = "-CA ca.pem -CAkey ca.key -CAcreateserial"
    _run_openssl(directory, f"x509 -req -in broker.csr {signed_by} -extfile names -out broker.pem")


def _run_openssl(directory, arguments):
    subprocess.run(
        [_find_program("openssl"), *arguments.split()],
        cwd=directory,
        check=True,
        capture_output=True,
    )


class Inbox:
    """The messages that a subscriber has received and the test has not yet consumed."""

    def __init__(self, client):
        self.publish = client.publish
        self.arrivals = SimpleQueue()
        self.unread = []

    def wait_for_message(self, topic, timeout_s=TIMEOUT_S):
        """Remove and return the oldest payload on `topic`, waiting up to `timeout_s`."""
        deadline_s = time.monotonic() + timeout_s
        while True:
            for index, message in enumerate(self.unread):
                if message.topic == topic:
                    return self.unread.pop(index).payload
            try:
                self.unread.append(self.arrivals.get(timeout=max(deadline_s - time.monotonic(), 0)))
            except Empty:
                raise TimeoutError(f"nothing arrived on {topic}") from None


class Broker:
    """mosquitto. `login` is (user name, password); with `tls`, trust `ca_file`.

    `acl` is the text of its access control list.
    """

    def __init__(self, directory, login=None, tls=False, certified_as="127.0.0.1", acl=None):
        self.login = login
        self.ca_file = make_authority(directory, "ca") if tls else None
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1"]
        if login:
            passwords = directory / "passwords"
            subprocess.run(
                [_find_program("mosquitto_passwd"), "-c", "-b", passwords, *login], check=True
            )
            lines.append(f"password_file {passwords}")
        else:
            lines.append("allow_anonymous true")
        if acl:
            (directory / "acl").write_text(acl)
            lines.append(f"acl_file {directory}/acl")
        if tls:
            _issue_certificate(directory, certified_as)
            lines += [f"certfile {directory}/broker.pem", f"keyfile {directory}/broker.key"]
        self._config = directory / "mosquitto.conf"
        self._config.write_text("\n".join([*lines, "set_tcp_nodelay true", ""]))

    def start(self):
        self.process = subprocess.Popen(
            [_find_program("mosquitto"), "-c", self._config], stderr=subprocess.DEVNULL
        )
        while self.process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.01)
        raise RuntimeError(f"mosquitto did not start; try it on {self._config}")

    def stop(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def subscriber(self):
        """An `Inbox` of everything published, starting with what is retained."""
        client = paho.Client(*_CALLBACK_API_ARGUMENTS)
        inbox, subscribed = Inbox(client), SimpleQueue()
        client.on_message = lambda _client, _data, message: inbox.arrivals.put(message)
        client.on_subscribe = lambda *_: subscribed.put(True)
        if self.login:
            client.username_pw_set(*self.login)
        if self.ca_file:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.load_verify_locations(self.ca_file)
            client.tls_set_context(context)
        client.connect("127.0.0.1", self.port)
        client.subscribe("#")
        client.loop_start()
        try:
            subscribed.get(timeout=TIMEOUT_S)
            yield inbox
        finally:
            client.disconnect()
            client.loop_stop()


@contextmanager
def run_broker(directory, **options):
    broker = Broker(directory, **options)
    broker.start()
    try:
        yield broker
    finally:
        broker.stop()
