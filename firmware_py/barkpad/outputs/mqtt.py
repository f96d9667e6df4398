"""Publishes entries and the keypad's status to an MQTT broker, and subscribes to its switch."""

import json
import math
import re
import secrets
import socket
import ssl
import sys
import time
from collections.abc import Sequence
from queue import Empty, SimpleQueue
from threading import Event, RLock
from typing import Any

from paho.mqtt import client as paho

from barkpad.errors import InputError
from barkpad.outputs import home_assistant
from barkpad.outputs.output import Message, Output, OutputError, Status
from barkpad.outputs.switch_file import SwitchFile
from barkpad.settings import FieldSettings, MqttSettings

_KEEPALIVE_S = 15
_MAX_RECONNECT_DELAY_S = 15
_DISCONNECT_TIMEOUT_S = 0.3
_FLOOR_INTERVAL_S = 30.0  # the noise floor always varies, and Home Assistant stores every change
_INITIAL_STATUS = Status("starting", False, True, 0.0, None, {})
# Bookworm has paho 1, which has no CallbackAPIVersion. The callbacks here suit both versions.
_CALLBACK_API_ARGUMENTS: list[Any] = (
    [paho.CallbackAPIVersion.VERSION2] if hasattr(paho, "CallbackAPIVersion") else []
)


class MqttOutput(Output):
    """Publishes events at QoS 0 and unretained, so that none is queued and delivered late.

    A broker silently drops a publish that its ACL denies. So this client subscribes to its own
    events, and counts one as delivered only when the broker has sent it back.
    """

    name = "mqtt"
    can_withdraw = True
    error_message = "connecting"

    def __init__(
        self, settings: MqttSettings, form_fields: Sequence[FieldSettings] = (), *, pin_mode: bool
    ) -> None:
        self._units = {field.name: field.unit for field in form_fields if field.unit}
        self._settings = settings
        self._pin_mode = pin_mode
        self._keypad_name = settings.name or re.sub(r"[^A-Za-z0-9_-]", "_", socket.gethostname())
        self._topics = home_assistant.Topics.from_name(self._keypad_name)
        self._port = settings.port or (8883 if settings.tls else 1883)
        self._lock = RLock()  # orders the publications of the event loop and paho's thread
        self._switch_file = SwitchFile(self._keypad_name)
        self.is_initially_switched_on = self._switch_file.load_position()
        self._status = _INITIAL_STATUS._replace(is_switched_on=self.is_initially_switched_on)
        self._event_payload = b""  # of the latest event
        self._is_event_echoed = Event()
        self._published_status: dict[str, Any] = {}
        self._floor_due_s = 0.0
        self._unechoed_offline_count = 0
        self._has_name_conflict = False
        self._connected = Event()
        self._is_login_refused = False
        self._unsubscribe_acks: SimpleQueue[int] = SimpleQueue()

        # A broker disconnects a client whose ID another one uses. Host names are often the same,
        # and a copied SD card shares even its machine-id.
        self._client_id = f"barkpad{secrets.token_hex(8)}"
        client = paho.Client(*_CALLBACK_API_ARGUMENTS, client_id=self._client_id)  # type: ignore[misc]
        self._client = client
        client.on_socket_open = self._on_socket_open
        client.on_connect = self._on_connect
        client.on_connect_fail = self._on_connect_fail
        client.on_disconnect = self._on_disconnect
        client.on_message = self._on_message
        client.on_unsubscribe = lambda _client, _data, mid, *_: self._unsubscribe_acks.put(mid)
        client.will_set(self._topics.availability, "offline", retain=True)
        client.reconnect_delay_set(max_delay=_MAX_RECONNECT_DELAY_S)
        if settings.username:
            client.username_pw_set(settings.username, settings.password)
        if settings.tls:
            client.tls_set_context(_create_tls_context(settings.ca_file))

    def start(self) -> None:
        self._client.connect_async(self._settings.host, self._port, _KEEPALIVE_S)
        self._client.loop_start()

    def set_status(self, status: Status) -> None:
        with self._lock:
            self._status = status
            if self._connected.is_set():
                self._publish_changes()

    def deliver(self, message: Message) -> None:
        if not self._connected.wait(message.remaining_s):
            raise OutputError(self.error_message or "not connected")
        if not self._ping_broker(message.stale_at_s):
            raise OutputError("the broker did not answer in time, so an entry was dropped")
        payload = self._encode_event(message)
        if payload != self._event_payload:
            self._event_payload = payload
            self._is_event_echoed.clear()
        elif self._is_event_echoed.is_set():
            return  # a retry of an event whose echo arrived after its timeout
        # If the network fails now, TCP would go on resending the entry for minutes.
        self._set_tcp_user_timeout(math.ceil(message.remaining_s * 1000) or 1)
        self._client.publish(self._topics.event, payload)
        if not (self._ping_broker(message.stale_at_s) or self._is_event_echoed.is_set()):
            raise OutputError("the broker stopped answering, so an entry may have been lost")
        self._set_tcp_user_timeout(0)
        if not self._is_event_echoed.wait(message.remaining_s):
            raise OutputError(
                f"the broker did not pass an entry on; its ACL must let this keypad "
                f"read and write {self._topics.event}"
            )

    def close(self) -> None:
        self.set_status(self._status._replace(state="stopped", can_hear=False))
        # paho's thread ends by itself. Joining it could mean waiting for a DNS lookup.
        disconnected = Event()
        self._client.on_disconnect = lambda *_: disconnected.set()
        self._client.on_message = None
        # Closing with a reply unread would reset the connection, and lose the last status.
        if self._connected.is_set():
            self._ping_broker(time.monotonic() + _DISCONNECT_TIMEOUT_S)
        if not self._client.disconnect():
            disconnected.wait(_DISCONNECT_TIMEOUT_S)

    def _encode_event(self, message: Message) -> bytes:
        content: dict[str, Any] = {"text": message.text, "name": message.pin_name}
        content = {key: value for key, value in content.items() if value}
        if record := message.record:
            content = {
                "fields": record.fields,
                "units": self._units,
                "out_of_tolerance": record.out_of_tolerance,
            }
        return json.dumps({"event_type": message.event_type, **content, "id": message.id}).encode()

    def _ping_broker(self, deadline_s: float) -> bool:
        """Return whether the broker responds before `deadline_s`, on the monotonic clock.

        A frozen broker's kernel would buffer an entry and deliver it late. The ping is an
        UNSUBSCRIBE from an unused topic, which needs no permission.
        """
        _, message_id = self._client.unsubscribe(self._topics.status)
        try:
            while (
                self._unsubscribe_acks.get(timeout=max(deadline_s - time.monotonic(), 0))
                != message_id
            ):
                pass
        except Empty:
            return False
        return time.monotonic() < deadline_s

    def _set_tcp_user_timeout(self, timeout_ms: int) -> None:
        """Drop the connection if data is unacknowledged for `timeout_ms`. 0 removes the limit."""
        connection = self._client.socket()
        if isinstance(connection, socket.socket):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, timeout_ms)

    def _publish_changes(self) -> None:
        """Publish the status and availability if they changed.

        Noise floor updates are throttled.
        """
        fields = home_assistant.build_status_payload(self._status, pin_mode=self._pin_mode)
        previous_fields, monotonic_s = self._published_status, time.monotonic()
        changed_fields = {key for key, value in fields.items() if previous_fields.get(key) != value}
        is_first_floor = previous_fields.get("floor_db") is None
        if changed_fields - {"floor_db"} or (
            changed_fields and (is_first_floor or monotonic_s >= self._floor_due_s)
        ):
            self._published_status, self._floor_due_s = fields, monotonic_s + _FLOOR_INTERVAL_S
            self._client.publish(self._topics.status, json.dumps(fields), retain=True)
        if "can_hear" in changed_fields:
            self._unechoed_offline_count += not self._status.can_hear
            availability = "online" if self._status.can_hear else "offline"
            self._client.publish(self._topics.availability, availability, retain=True)

    def _announce_presence(self) -> None:
        """Publish the whole status again, and ask whether another keypad has this name."""
        self._published_status, self._has_name_conflict = {}, False
        self._publish_changes()
        self._client.publish(self._topics.hello, f"ask {self._client_id}")

    def clear_error(self) -> None:
        """Record that the output is working. A name conflict remains as a warning."""
        self.set_error(
            f"another keypad is also called {self._keypad_name}, so their entries are mixed; "
            "give each its own outputs.mqtt.name"
            if self._has_name_conflict
            else None
        )

    def _on_socket_open(self, _client: object, _data: None, connection: Any) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _on_connect(self, _c: object, _d: None, _f: object, reason: Any, *_: object) -> None:
        self._is_login_refused = reason != 0
        if self._is_login_refused:
            self.set_error(
                f"the broker refused the login ({paho.connack_string(reason)}); "
                "check outputs.mqtt.username and password"
            )
            return
        topics = self._topics
        for topic in (topics.switch, topics.availability, topics.hello, topics.event):
            self._client.subscribe(topic)
        if self._settings.discovery:
            prefix = self._settings.discovery_prefix
            entities = home_assistant.build_discovery_configs(
                self._keypad_name, prefix, pin_mode=self._pin_mode
            )
            for topic, entity in entities.items():
                self._client.publish(topic, json.dumps(entity) if entity else "", retain=True)
        with self._lock:
            self._unechoed_offline_count = 0
            self._announce_presence()
            self._connected.set()
        self.clear_error()

    def _on_message(self, _client: object, _data: None, message: paho.MQTTMessage) -> None:
        words = message.payload.decode(errors="replace").split()
        if message.topic == self._topics.event:
            if message.payload == self._event_payload:
                self._is_event_echoed.set()
        elif message.topic == self._topics.switch:
            position = " ".join(words).upper()
            if position in (home_assistant.ON, home_assistant.OFF):
                self.on_switch(position == home_assistant.ON)
                self._switch_file.save_position(position == home_assistant.ON)
        elif not message.retain:
            with self._lock:
                self._handle_presence_message(words)

    def _handle_presence_message(self, words: list[str]) -> None:
        """Handle the `words` of a message on the availability or hello topic."""
        match words:
            case ["offline"] if self._unechoed_offline_count:
                self._unechoed_offline_count -= 1
            case ["offline"] if self._status.can_hear:  # another client's, or a last will
                self._announce_presence()
                self.clear_error()
            case ["ask" | "answer" as verb, client_id] if client_id != self._client_id:
                if verb == "ask":
                    self._client.publish(self._topics.hello, f"answer {self._client_id}")
                self._has_name_conflict = True
                self.clear_error()

    def _on_connect_fail(self, *_: object) -> None:
        error = sys.exception()  # paho calls this while it handles the error, but omits it.
        setting_names = (
            "tls and ca_file" if isinstance(error, ssl.SSLError) else "host, port and tls"
        )
        self.set_error(
            f"cannot connect to {self._settings.host}:{self._port} ({error}); "
            f"check outputs.mqtt.{setting_names}"
        )

    def _on_disconnect(self, *_: object) -> None:
        if self._connected.is_set():
            self._connected.clear()
            self.set_error("the connection to the broker was lost; trying again")
        elif not self._is_login_refused:
            self.set_error("the broker hung up without answering; check outputs.mqtt.tls and port")


def _create_tls_context(ca_file: str | None) -> ssl.SSLContext:
    """Return a context that trusts `ca_file`, or the system's authorities if that is None."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(
            f"outputs.mqtt.ca_file: cannot use {ca_file} ({error.strerror}). "
            "Give a PEM certificate that the service can read, such as one in /etc/barkpad."
        ) from None
    if ca_file:
        # Python 3.13 wants extensions that an authority made by mosquitto-tls(7) lacks.
        # The chain, the dates and the name are still checked.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
