"""The checks of `barkpad doctor`. The text of each failure includes its fix."""

import grp
import logging
import os
import pwd
import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import click

from barkpad.control.client import Client, call_library_method, load_active_profiles
from barkpad.control.connection import NOT_RUNNING
from barkpad.device.vocabulary import Vocabulary
from barkpad.errors import BarkpadError
from barkpad.events import Level
from barkpad.profiles.library import Library
from barkpad.profiles.location import SYSTEM_STATE_DIRECTORY, get_state_directory
from barkpad.profiles.pin_files import MIN_DIGITS
from barkpad.profiles.profile import Profile
from barkpad.profiles.words import list_key_labels
from barkpad.recognition.takes import ENTER, WAKE
from barkpad.recognition.validation import validate_enrolment
from barkpad.service.loop import CommandLoop
from barkpad.settings import Settings
from barkpad.settings.load import load_effective_settings

SERVICE_USER = "barkpad"

_MAX_LISTED_KEYS = 20


@dataclass(frozen=True)
class LevelLimits:
    """Levels are in dBFS. A range is the highest 0.1 s peak over the lowest."""

    silence_db: float = -110.0
    min_speech_db: float = -55.0
    clipping_db: float = -0.2
    min_speech_range_db: float = 8.0
    min_clear_range_db: float = 15.0


LIMITS = LevelLimits()


class Severity(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "FAIL"


@dataclass(frozen=True)
class Finding:
    """The result of one check. The field names are keys of `barkpad doctor --json`."""

    grade: Severity
    subject: str
    text: str


def run_checks(
    config: Path | None, profile: Path | None, device: str | None, verbose: bool, listen_s: float
) -> Iterator[Finding]:
    """Run every check with the command's options, measuring the level for `listen_s`.

    If a daemon is running, it holds the microphone and the GPIOs, so it is queried instead.
    """
    settings, service = Settings(), None
    try:
        settings = load_effective_settings(config)
        yield Finding(Severity.OK, "settings", "valid")
    except BarkpadError as error:
        yield Finding(Severity.FAIL, "settings", str(error))
    is_installed = get_state_directory() == SYSTEM_STATE_DIRECTORY
    try:
        if service := Client.find():
            yield Finding(Severity.OK, "service", "running")
        elif is_installed:
            yield Finding(Severity.FAIL, "service", NOT_RUNNING)
        else:
            yield Finding(Severity.OK, "service", "not installed")
    except BarkpadError as error:
        yield Finding(Severity.FAIL, "service", str(error))
    yield check_groups(SERVICE_USER if is_installed else None, settings)
    yield check_gpios(settings, service)
    if not verbose:  # the device's problems come out as findings
        logging.getLogger("barkpad").setLevel(logging.ERROR)
    if service and not device:
        yield from _check_microphone(service, listen_s)
    else:
        with CommandLoop(settings, Library(profile), device, verbose) as loop:
            yield from _check_microphone(loop, listen_s)
    yield from _check_profiles(profile, settings)
    yield from _check_pins_and_outputs(service, settings)
    if warning := Library().get_overlay_warning():
        yield Finding(Severity.WARN, "storage", warning)


def check_groups(user: str | None, settings: Settings) -> Finding:
    """Check that `user`, or the current user if None, is in the groups that `settings` need."""
    required_groups = {"audio"} | ({"gpio"} if settings.gpios else set())
    try:
        account = pwd.getpwnam(user) if user else pwd.getpwuid(os.geteuid())
    except KeyError:
        if user:
            fix = f"sudo adduser --system --group --home {SYSTEM_STATE_DIRECTORY} {user}"
            return Finding(Severity.FAIL, "groups", f"There is no user {user}. Run `{fix}`.")
        return Finding(Severity.WARN, "groups", "This user has no name. Run as an ordinary user.")
    group_ids = os.getgrouplist(account.pw_name, account.pw_gid) if user else os.getgroups()
    missing_groups = sorted(
        group.gr_name
        for group in grp.getgrall()
        if group.gr_name in required_groups and group.gr_gid not in (*group_ids, account.pw_gid)
    )
    if not missing_groups or account.pw_uid == 0:
        return Finding(Severity.OK, "groups", f"{account.pw_name} has those needed")
    next_step = "restart the service" if user else "log in again"
    # A desktop session grants device access without the groups, so for a user it is a warning.
    return Finding(
        Severity.FAIL if user else Severity.WARN,
        "groups",
        f"Run `sudo usermod -aG {','.join(missing_groups)} {account.pw_name}`, then {next_step}.",
    )


def check_gpios(settings: Settings, service: Client | None) -> Finding:
    """Check that the GPIOs in `settings` are free, or held by the running `service`."""
    if not settings.gpios:
        return Finding(Severity.OK, "pins", "none configured")
    if service and service.send_request("status")["has_pins"]:
        return Finding(Severity.OK, "pins", "held by the service")
    from barkpad.panel.gpio_factory import get_chip_number, open_gpio_factory, require_free_gpios

    try:
        with closing(open_gpio_factory()) as factory:
            require_free_gpios(settings, factory)
    except BarkpadError as error:
        return Finding(Severity.FAIL, "pins", str(error))
    if get_chip_number(factory) is None:
        return Finding(Severity.WARN, "pins", "They are mock GPIOs. Unset GPIOZERO_PIN_FACTORY.")
    return Finding(Severity.OK, "pins", "lgpio works")


def check_levels(
    floor_db: float, peaks_db: Sequence[float], address: str | None
) -> Iterator[Finding]:
    """Assess the noise floor and successive `peaks_db`, in dBFS. PIN mode gives no peaks.

    `address` is the microphone's hw:N,M, if it is a sound card.
    """
    gain = "the input volume in the desktop's sound settings"
    if address:
        mixer = f"alsamixer -c {address[3:].partition(',')[0]} -V capture"
        gain = f"the capture level in `{mixer}`, then run `sudo alsactl store`"
    summary = f"noise floor {floor_db:.0f} dB"
    if not peaks_db:
        fix = "To check speech and clipping, stop the service and run `sudo barkpad doctor`."
        yield Finding(Severity.WARN, "level", f"{summary}; PIN mode hides the rest. {fix}")
        return
    peak_db, quiet_db = max(peaks_db), min(peaks_db)
    summary += f", peak {peak_db:.0f} dB"
    grade, advice = Severity.WARN, ""
    if peak_db < LIMITS.silence_db:
        grade, summary = Severity.FAIL, "Only zeros arrive"
        advice = f"Check the microphone's mute switch, and {gain}."
    elif peak_db - quiet_db < LIMITS.min_speech_range_db:
        advice = "No speech stood out from the noise. Run this again, and speak nearer."
    elif peak_db - quiet_db < LIMITS.min_clear_range_db:
        advice = "The noise is close to the voice. Speak nearer, or move away from the noise."
    elif peak_db < LIMITS.min_speech_db:
        advice = f"Speech is faint. Raise {gain}."
    yield Finding(grade if advice else Severity.OK, "level", f"{summary}. {advice}".rstrip())
    if peak_db > LIMITS.clipping_db:
        yield Finding(Severity.FAIL, "clipping", f"Speech clips. Stand back, or lower {gain}.")
    else:
        yield Finding(Severity.OK, "clipping", "none")


def _check_microphone(source: Client | CommandLoop, listen_s: float) -> Iterator[Finding]:
    status = source.get_status()
    if status["microphone_problem"]:
        yield Finding(Severity.FAIL, "microphone", status["microphone_problem"])
        return
    change = status["microphone_change"]
    yield Finding(
        Severity.WARN if change else Severity.OK, "microphone", change or status["microphone"]
    )
    if status["pin"]:  # words would count as tries, and their level is withheld anyway
        yield from check_levels(status["floor_db"], [], None)
    else:
        click.echo(f"Listening for {listen_s:g} s: say a word or two to the keypad.", err=True)
        yield from _measure_levels(source, listen_s, status["microphone_address"])
    status = source.get_status()
    for channel in status.get("channels", ()):
        text = "{number}: voice {level_db:.0f} dB, background {floor_db:.0f} dB".format(**channel)
        yield Finding(Severity.OK, "channel", text + ", in use" * channel["is_followed"])
    if speaker := status["speaker"]:  # the playback child has started by now
        yield Finding(Severity.OK if speaker == "ok" else Severity.FAIL, "speaker", speaker)
    if status["overruns"]:
        text = f"Audio was lost {status['overruns']} times. See what else runs, with `top`."
        yield Finding(Severity.WARN, "load", text)


def _measure_levels(
    source: Client | CommandLoop, listen_s: float, address: str | None
) -> Iterator[Finding]:
    deadline_s = time.monotonic() + listen_s
    peaks = []
    with closing(source.watch()) as events:
        for level in (event for event in events if isinstance(event, Level)):
            peaks += [] if level.peak_db is None else [level.peak_db]
            if time.monotonic() > deadline_s:
                break
    if level.floor_db is None:
        yield Finding(Severity.FAIL, "level", "The microphone stopped. Plug it in again.")
    else:
        yield from check_levels(level.floor_db, peaks[1:], address)  # the first covers no audio


def _check_profiles(path: Path | None, settings: Settings) -> Iterator[Finding]:
    enroll_command = "barkpad enroll" + (f" --profile {shlex.quote(str(path))}" if path else "")
    try:
        profiles = load_active_profiles(path)
        damage = call_library_method(path, Library.verify_files)["damage"]
        if not any(profile.has_enrolled_keys for profile in profiles):
            Vocabulary.build(profiles, settings, None)  # PIN mode raises an error
    except BarkpadError as error:
        yield Finding(Severity.FAIL, "profile", str(error))
        return
    for message in damage:
        yield Finding(Severity.WARN, "storage", message)
    if not profiles:
        text = "None, so the built-in English voice is in use. `barkpad enroll` learns yours."
        yield Finding(Severity.OK, "profile", text)
    labels = {label for profile in profiles or [Profile()] for label in list_key_labels(profile)}
    for profile in profiles:
        if words := [word.label for word in profile.spelled_words]:
            yield Finding(Severity.OK, "profile", f"Spelled words: {', '.join(words)}")
        if not (profile_labels := profile.labels):
            continue
        keys = (
            " ".join(profile_labels)
            if len(profile_labels) <= _MAX_LISTED_KEYS
            else f"{len(profile_labels)} keys"
        )
        yield Finding(Severity.OK, "profile", f"{len(profile.takes)} takes of {keys}")
        for warning in validate_enrolment(profile.takes).format_warnings():
            text = f"{warning.rstrip('.')}. Redo a key with `{enroll_command} KEY`."
            yield Finding(Severity.WARN, "profile", text)
    if settings.keypad.wake and WAKE not in labels:
        yield Finding(Severity.FAIL, "keypad", f"Nothing can wake it. Run `{enroll_command} wake`.")
    if not (ENTER in labels or settings.keypad.length or settings.panel.button_gpio):
        text = f"Nothing can submit an entry. Run `{enroll_command} enter`, or set keypad.length."
        yield Finding(Severity.WARN, "keypad", text)


def _check_pins(entry_length: int) -> Finding:
    try:
        reply = call_library_method(None, Library.list_pins)
    except BarkpadError as error:
        return Finding(Severity.FAIL, "PIN", str(error))
    if warnings := reply.get("warnings"):
        return Finding(Severity.FAIL, "PIN", " ".join(warnings))
    lengths = [pin["digits"] for pin in reply["pins"]]
    setting = f"keypad.length is {entry_length}"
    if entry_length and (entry_length < MIN_DIGITS or set(lengths) - {entry_length, None}):
        text = f"A PIN can never be entered, as {setting}. Set that to 0, or to the PIN's length."
        return Finding(Severity.FAIL, "PIN", text)
    if entry_length and None in lengths:
        text = f"Its length is not on record, and {setting}. To check, run `barkpad pin set` again."
        return Finding(Severity.WARN, "PIN", text)
    return Finding(Severity.OK, "PIN", "set")


def _check_pins_and_outputs(service: Client | None, settings: Settings) -> Iterator[Finding]:
    status = service.send_request("status") if service else {"pin": None, "outputs": {}}
    if status["pin"] or settings.pin.enabled:
        yield _check_pins(status.get("entry_length", settings.keypad.length))
    for name, health in status["outputs"].items():
        yield Finding(
            Severity.OK if health == "ok" else Severity.FAIL, "output", f"{name}: {health}"
        )
