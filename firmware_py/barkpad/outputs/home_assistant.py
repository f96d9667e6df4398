"""The MQTT topics, the status payload, and Home Assistant's discovery configurations."""

from typing import Any, NamedTuple

from barkpad.outputs.output import Status

ON, OFF = "ON", "OFF"
_COUNTER_TITLES = {"keys": "Keys", "refused": "Refused words", "entries": "Entries"}


class Topics(NamedTuple):
    """One keypad's topics, each `barkpad/NAME/` and the field's name."""

    event: str
    availability: str
    status: str
    switch: str
    hello: str

    @classmethod
    def from_name(cls, name: str) -> "Topics":
        return cls(*(f"barkpad/{name}/{suffix}" for suffix in cls._fields))


def build_status_payload(status: Status, *, pin_mode: bool) -> dict[str, Any]:
    """Return the JSON object for `status`. `pin_mode` omits the counts, which reveal PIN length."""
    return {
        "state": status.state,
        "can_hear": status.can_hear,
        "switch": ON if status.is_switched_on else OFF,
        "locked": status.locked_s > 0,
        "floor_db": None if status.floor_db is None else round(status.floor_db),
        **(
            {}
            if pin_mode
            else {counter: status.counts.get(counter, 0) for counter in _COUNTER_TITLES}
        ),
    }


def build_discovery_configs(
    name: str, prefix: str, *, pin_mode: bool
) -> dict[str, dict[str, Any] | None]:
    """Return each entity's configuration for the keypad `name`, by its topic under `prefix`.

    None marks an entity to remove, because it exists only with the opposite `pin_mode`.
    """
    topics, device_id = Topics.from_name(name), f"barkpad_{name}"
    device = {"identifiers": [device_id], "name": f"barkpad {name}", "model": "Voice keypad"}
    # The availability topic is "offline" whenever `can_hear` is false, but the status entities
    # must then stay available. After a crash, `can_hear` is still true, so neither source is
    # "online".
    availability = [
        {"topic": topics.availability},
        {
            "topic": topics.status,
            "value_template": "{{ 'offline' if value_json.can_hear else 'online' }}",
        },
    ]

    def build_entity(title: str, value: str, **extra_fields: str) -> dict[str, Any]:
        return {
            "name": title,
            "state_topic": topics.status,
            "value_template": f"{{{{ {value} }}}}",
            "availability": availability,
            "availability_mode": "any",
            **extra_fields,
        }

    keypad = {
        "name": "Keypad",
        "state_topic": topics.event,
        "event_types": ["granted", "denied"] if pin_mode else ["entry", "record", "withdrawn"],
        "availability_topic": topics.availability,
        "icon": "mdi:dialpad",
    }
    switch = build_entity("Listen", "value_json.switch", command_topic=topics.switch)
    entities: dict[tuple[str, str], dict[str, Any] | None] = {
        ("event", ""): keypad,
        ("sensor", "_state"): build_entity("State", "value_json.state"),
        ("sensor", "_floor"): build_entity(
            "Noise floor",
            "value_json.floor_db",
            unit_of_measurement="dB",
            state_class="measurement",
            entity_category="diagnostic",
        ),
        # Retained, so that a keypad that was switched off is still off after a restart.
        ("switch", "_listen"): switch | {"retain": True, "icon": "mdi:microphone"},
        ("binary_sensor", "_locked"): (
            build_entity("Locked out", "'ON' if value_json.locked else 'OFF'") if pin_mode else None
        ),
    }
    for counter, title in _COUNTER_TITLES.items():
        sensor = build_entity(title, f"value_json['{counter}']", state_class="total_increasing")
        entities["sensor", f"_{counter}"] = None if pin_mode else sensor
    return {
        f"{prefix}/{component}/{device_id}{suffix}/config": entity
        and entity | {"unique_id": device_id + suffix, "device": device}
        for (component, suffix), entity in entities.items()
    }
