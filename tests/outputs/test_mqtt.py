import csv
import json
import signal
import socket
import ssl
import subprocess
import sys

import pytest
from jinja2 import Template

from barkpad.errors import BarkpadError, InputError
from barkpad.outputs import open_outputs
from barkpad.outputs.output import Status
from barkpad.settings.load import parse_settings
from helpers.broker import make_authority, run_broker
from helpers.delivery import deliver
from helpers.waiting import wait_until

EVENT, AVAILABILITY = "barkpad/door/event", "barkpad/door/availability"
DISCOVERY = "homeassistant/event/barkpad_door/config"
STATUS, SWITCH = "barkpad/door/status", "barkpad/door/switch"
LISTENING = Status("listening", True, True, 0.0, -61.4, {"keys": 9, "refused": 2, "entries": 1})


def build_toml(port, extra_settings="", stale_s=10):
    return (
        f"[outputs]\nstale_s = {stale_s}\n"
        f'[outputs.mqtt]\nhost = "127.0.0.1"\nport = {port}\nname = "door"\n{extra_settings}'
    )


def open_mqtt_output(*arguments, **options):
    return open_outputs(parse_settings(build_toml(*arguments, **options)))


def wait_for_health(outputs, expected_text):
    wait_until(lambda: expected_text in outputs.get_health()["mqtt"])


@pytest.fixture
def broker(tmp_path):
    with run_broker(tmp_path) as broker:
        yield broker


def test_discovery_and_entry_payloads(broker):
    with broker.subscriber() as inbox, open_mqtt_output(broker.port) as outputs:
        config = json.loads(inbox.wait_for_message(DISCOVERY))
        assert inbox.wait_for_message(config["availability_topic"]) == b"offline"
        outputs.set_status(LISTENING)
        assert inbox.wait_for_message(config["availability_topic"]) == b"online"
        for text in ("0472", '#/+"七'):
            entry_id = outputs.send_entry(text)
            event = json.loads(inbox.wait_for_message(config["state_topic"]))
            assert event == {"event_type": "entry", "text": text, "id": entry_id}
        outputs.send_withdrawal()
        assert json.loads(inbox.wait_for_message(EVENT)) == event | {"event_type": "withdrawn"}
        assert config["event_types"] == ["entry", "record", "withdrawn"]
        outputs.close()
        assert inbox.wait_for_message(AVAILABILITY) == b"offline"
    with broker.subscriber() as late_subscriber:
        assert json.loads(late_subscriber.wait_for_message(DISCOVERY)) == config
        assert late_subscriber.wait_for_message(AVAILABILITY) == b"offline"
        with pytest.raises(TimeoutError):
            late_subscriber.wait_for_message(EVENT, timeout_s=0.1)


def test_pin_mode_publishes_only_the_verdict(broker):
    with (
        broker.subscriber() as inbox,
        open_mqtt_output(broker.port, "[pin]\nenabled=true") as outputs,
    ):
        outputs.send_entry("0472")
        verdict_id = outputs.send_verdict(True)
        assert json.loads(inbox.wait_for_message(EVENT)) == {
            "event_type": "granted",
            "id": verdict_id,
        }
        assert json.loads(inbox.wait_for_message(DISCOVERY))["event_types"] == ["granted", "denied"]


def test_last_will_marks_crashed_keypad_offline(broker):
    program = (
        "import sys; from barkpad import outputs; from barkpad.settings import load\n"
        "from barkpad.outputs.output import Status\n"
        f"outputs.open_outputs(load.parse_settings(sys.argv[1])).set_status({LISTENING!r})\n"
        "input()"
    )
    command = [sys.executable, "-c", program, build_toml(broker.port)]
    with broker.subscriber() as inbox, subprocess.Popen(command, stdin=subprocess.PIPE) as daemon:
        while (
            inbox.wait_for_message(AVAILABILITY, timeout_s=90) != b"online"
        ):  # emulation starts slowly
            pass
        daemon.kill()
        assert inbox.wait_for_message(AVAILABILITY) == b"offline"
    assert set(read_entity_states(broker).values()) == {"unavailable"}


def test_entry_during_broker_outage_is_never_published(broker):
    with open_mqtt_output(broker.port, stale_s=0.5) as outputs:
        outputs.set_status(LISTENING)
        wait_for_health(outputs, "ok")
        broker.stop()
        wait_until(lambda: outputs.get_health()["mqtt"] != "ok")
        assert deliver(outputs, "late").startswith("mqtt: ")
        broker.start()
        with broker.subscriber() as inbox:
            assert inbox.wait_for_message(AVAILABILITY) == b"online"
            assert inbox.wait_for_message(DISCOVERY)
            outputs.send_entry("fresh")
            assert json.loads(inbox.wait_for_message(EVENT))["text"] == "fresh"


def test_entry_during_broker_freeze_is_never_published(broker):
    with broker.subscriber() as inbox, open_mqtt_output(broker.port, stale_s=0.5) as outputs:
        wait_for_health(outputs, "ok")
        broker.process.send_signal(signal.SIGSTOP)
        outputs.send_entry("late")
        wait_for_health(outputs, "dropped")
        broker.process.send_signal(signal.SIGCONT)
        outputs.send_entry("fresh")
        assert json.loads(inbox.wait_for_message(EVENT))["text"] == "fresh"


def test_credentials_and_tls(tmp_path, caplog):
    with run_broker(tmp_path, login=("pad", " s3cret "), tls=True) as broker:
        login = 'username = "pad"\npassword = " s3cret "\ntls = true\n'
        trust = f'ca_file = "{broker.ca_file}"'
        with broker.subscriber() as inbox, open_mqtt_output(broker.port, login + trust) as outputs:
            outputs.send_entry("0472")
            assert json.loads(inbox.wait_for_message(EVENT))["text"] == "0472"
        with open_mqtt_output(broker.port, login.replace(" s3", "s3") + trust) as outputs:
            wait_for_health(outputs, "username and password")
        with open_mqtt_output(broker.port, login) as outputs:
            wait_for_health(outputs, "CERTIFICATE_VERIFY_FAILED")
        with open_mqtt_output(broker.port) as outputs:
            wait_for_health(outputs, "outputs.mqtt.tls")
    assert "s3cret" not in caplog.text


@pytest.fixture
def strict_tls_defaults(monkeypatch):
    """Python 3.13's default checks, on whichever Python this is."""
    create = ssl.create_default_context

    def create_strict(**options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
        return context

    monkeypatch.setattr(ssl, "create_default_context", create_strict)


def test_only_configured_private_ca_is_trusted(tmp_path, strict_tls_defaults):
    with run_broker(tmp_path, tls=True) as broker:
        with open_mqtt_output(broker.port, f'tls = true\nca_file = "{broker.ca_file}"') as outputs:
            assert deliver(outputs, "0472") is None
        other_ca_file = make_authority(tmp_path, "stranger")
        with open_mqtt_output(broker.port, f'tls = true\nca_file = "{other_ca_file}"') as outputs:
            wait_for_health(outputs, "unable to get local issuer")


def test_certificate_for_other_host_is_rejected(tmp_path, strict_tls_defaults):
    with (
        run_broker(tmp_path, tls=True, certified_as="127.0.0.2") as broker,
        open_mqtt_output(broker.port, f'tls = true\nca_file = "{broker.ca_file}"') as outputs,
    ):
        wait_for_health(outputs, "IP address mismatch")


def test_name_conflict_is_reported_and_both_keypads_deliver(broker, monkeypatch, caplog):
    monkeypatch.setattr(socket, "gethostname", lambda: "raspberrypi")
    settings = parse_settings(build_toml(broker.port).replace('name = "door"', ""))
    with broker.subscriber() as inbox, open_outputs(settings) as first:
        first.set_status(LISTENING)
        wait_for_health(first, "ok")
        with open_outputs(settings) as second:
            second.set_status(LISTENING)
            for outputs, text in [(first, "1"), (second, "2"), (first, "3")]:
                wait_for_health(outputs, "give each its own outputs.mqtt.name")
                assert deliver(outputs, text) is None
                assert (
                    json.loads(inbox.wait_for_message("barkpad/raspberrypi/event"))["text"] == text
                )
        wait_for_health(first, "ok")
        assert deliver(first, "4") is None
        with broker.subscriber() as late_subscriber:
            assert late_subscriber.wait_for_message("barkpad/raspberrypi/availability") == b"online"
    assert "lost" not in caplog.text and "tls" not in caplog.text


def test_lost_connection_error_does_not_mention_tls(broker, caplog):
    with open_mqtt_output(broker.port) as outputs:
        wait_for_health(outputs, "ok")
        broker.stop()
        wait_until(lambda: caplog.messages)
    assert caplog.messages[0] == "mqtt output: the connection to the broker was lost; trying again"


def read_entity_states(broker):
    """Each entity's value by its name, from what is retained, as Home Assistant works it out."""
    with broker.subscriber() as inbox:
        inbox.publish("end", "")
        inbox.wait_for_message("end")
        retained = {message.topic: message.payload.decode() for message in inbox.unread}

    def value(source, topic_key):
        payload = retained.get(source[topic_key], "{}")
        template = source.get("value_template")
        return Template(template).render(value_json=json.loads(payload)) if template else payload

    entities = [json.loads(text) for t, text in retained.items() if text and "/config" in t]
    return {
        entity["name"]: value(entity, "state_topic")
        if "online" in [value(source, "topic") for source in entity["availability"]]
        else "unavailable"
        for entity in entities
        if entity.get("availability_mode") == "any"
    }


def wait_for_entity_states(broker, **values):
    wait_until(lambda: values.items() <= read_entity_states(broker).items())


def test_entities_show_state_while_offline(broker):
    with open_mqtt_output(broker.port) as outputs:
        outputs.set_status(LISTENING)
        wait_for_entity_states(broker, State="listening")
        assert read_entity_states(broker) == {
            "State": "listening",
            "Listen": "ON",
            "Noise floor": "-61",
            "Keys": "9",
            "Refused words": "2",
            "Entries": "1",
        }
        with broker.subscriber() as inbox:
            assert inbox.wait_for_message(AVAILABILITY) == b"online"
            outputs.set_status(LISTENING._replace(state="muted", can_hear=False))
            assert inbox.wait_for_message(AVAILABILITY) == b"offline"
        wait_for_entity_states(broker, State="muted")
    wait_for_entity_states(broker, State="stopped")


def test_noise_floor_updates_are_throttled(broker):
    with broker.subscriber() as inbox, open_mqtt_output(broker.port) as outputs:
        assert json.loads(inbox.wait_for_message(STATUS))["state"] == "starting"
        wait_for_health(outputs, "ok")
        for floor_db in range(-70, -50):
            outputs.set_status(LISTENING._replace(floor_db=floor_db))
        outputs.set_status(LISTENING._replace(state="asleep"))
        assert [json.loads(inbox.wait_for_message(STATUS))["floor_db"] for _ in range(2)] == [
            -70,
            -61,
        ]


def test_pin_mode_publishes_lockout_without_counts(broker):
    with open_mqtt_output(broker.port) as outputs:
        wait_for_entity_states(broker, Keys="0")
    with (
        broker.subscriber() as inbox,
        open_mqtt_output(broker.port, "[pin]\nenabled=true") as outputs,
    ):
        outputs.set_status(LISTENING._replace(state="locked", locked_s=60))
        wait_for_entity_states(broker, **{"Locked out": "ON"})
        assert read_entity_states(broker).keys() == {"State", "Listen", "Noise floor", "Locked out"}
        verdict_id = outputs.send_verdict(True, "guest")
        expected = {"event_type": "granted", "name": "guest", "id": verdict_id}
        assert json.loads(inbox.wait_for_message(EVENT)) == expected
        with broker.subscriber() as late_subscriber:
            assert (
                not json.loads(late_subscriber.wait_for_message(STATUS)).keys()
                & LISTENING.counts.keys()
            )


def test_retained_switch_position_survives_restart(broker, state_directory):
    with broker.subscriber() as inbox:
        with open_mqtt_output(broker.port) as outputs:
            switch = json.loads(
                inbox.wait_for_message("homeassistant/switch/barkpad_door_listen/config")
            )
            inbox.publish(switch["command_topic"], "OFF", retain=switch["retain"])
            wait_until(lambda: not outputs.is_switched_on)
        (state_directory / "switched-off-door").unlink()  # so the position comes from the broker
        with open_mqtt_output(broker.port) as outputs:
            wait_until(lambda: not outputs.is_switched_on)
            for topic in (SWITCH, AVAILABILITY, "barkpad/door/hello"):
                inbox.publish(topic, b"\xff nonsense")
            inbox.publish(SWITCH, "on\n")
            wait_until(lambda: outputs.is_switched_on)


def test_stored_switch_position_applies_without_broker(broker):
    for position, expected in [("OFF", False), ("ON", True)]:
        with broker.subscriber() as inbox, open_mqtt_output(broker.port) as outputs:
            wait_for_health(outputs, "ok")
            assert deliver(outputs, "1") is None  # so the broker has its subscriptions
            inbox.publish(SWITCH, position, retain=True)
            wait_until(lambda expected=expected: outputs.is_switched_on == expected)
        broker.stop()
        with open_mqtt_output(broker.port) as outputs:
            assert outputs.is_switched_on == expected
        with open_outputs(parse_settings("")) as outputs:  # with no switch, nothing could end OFF
            assert outputs.is_switched_on
        broker.start()


def test_acl_denial_fails_delivery(tmp_path):
    acl = "topic read barkpad/#\n"
    with (
        run_broker(tmp_path, acl=acl) as broker,
        open_mqtt_output(broker.port, stale_s=1) as outputs,
    ):
        wait_for_health(outputs, "ok")
        assert f"read and write {EVENT}" in str(deliver(outputs, "472"))
        assert "ACL" in outputs.get_health()["mqtt"]
    acl = "topic readwrite barkpad/door/#\ntopic write homeassistant/#\n"  # the manual's
    with run_broker(tmp_path, acl=acl) as broker, open_mqtt_output(broker.port) as outputs:
        assert deliver(outputs, "472") is None


def test_retry_after_outage_is_logged_and_published_once(broker, tmp_path):
    log_path = tmp_path / "entries.csv"
    with open_mqtt_output(broker.port, f'[outputs.csv]\npath = "{log_path}"', stale_s=1) as outputs:
        wait_for_health(outputs, "ok")
        broker.stop()
        assert deliver(outputs, "472").startswith("mqtt: ")
        broker.start()
        with broker.subscriber() as inbox:
            inbox.wait_for_message(AVAILABILITY)
            assert deliver(outputs, "472") is None
            event = json.loads(inbox.wait_for_message(EVENT))
    (row,) = csv.DictReader(log_path.read_text("utf-8-sig").splitlines())
    assert (row["entry"], row["id"]) == (event["text"], event["id"])


def test_unreachable_broker_is_reported_in_health():
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        with open_mqtt_output(unlistening_socket.getsockname()[1]) as outputs:
            wait_for_health(outputs, "Connection refused")


def test_unreadable_ca_file_error_names_setting(broker, tmp_path):
    with pytest.raises(InputError, match=r"outputs\.mqtt\.ca_file.*No such file"):
        open_mqtt_output(broker.port, f'tls = true\nca_file = "{tmp_path}/none.pem"')


def test_missing_paho_error_gives_install_command(broker, monkeypatch):
    monkeypatch.delitem(sys.modules, "barkpad.outputs.mqtt", raising=False)
    monkeypatch.setitem(sys.modules, "paho.mqtt", None)
    with pytest.raises(BarkpadError, match=r"pip install .*mqtt"):
        open_mqtt_output(broker.port)
