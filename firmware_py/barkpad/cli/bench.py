"""`barkpad bench`: measures latency and CPU headroom on this board."""

import json
import platform
from importlib.metadata import version
from pathlib import Path

import click

from barkpad.audio.clip import MAX_RATE, MIN_RATE
from barkpad.cli.options import PATH_TYPE, make_json_option
from barkpad.demo import voice
from barkpad.errors import escape_control_characters, translate_os_error
from barkpad.harness.speed import measure_speed
from barkpad.harness.terminal import format_labelled_lines
from barkpad.kernel import get_instruction_set

# The doctor's other findings can quote keys, user names or settings, so a report omits their text.
_REPORTABLE_SUBJECTS = {"pins", "microphone", "level", "clipping", "channel", "speaker", "load"}
_LISTEN_S = 4.0
_MODEL = Path("/proc/device-tree/model")
_COMFORTABLE_CPU = 0.5
_LINES = {
    "Board": "{board}",
    "Delay": "{delay_ms:.0f} ms from a word's end to its key (median of {keys})",
    "  waiting": "{wait_ms:.0f} ms, to be sure that the word has ended",
    "  working": "{work_ms:.1f} ms; slowest {slowest_work_ms:.1f} ms",
    "CPU in quiet": "{idle_cpu:.1%} of one core, at {rate} Hz",
    "CPU in talk": "{talk_cpu:.1%} of one core",
    "Headroom": "{headroom:.1f} times real time: {verdict}",
    "Start-up": "{templates_ms:.0f} ms to build templates from {templates} takes",
    "Not counted": "the sound card's buffer, capture and the display",
}


@click.command()
@click.option(
    "--rate",
    type=click.IntRange(MIN_RATE, MAX_RATE),
    default=48_000,
    show_default=True,
    help="Your microphone's sample rate.",
)
@click.option(
    "--report",
    type=PATH_TYPE,
    metavar="FILE",
    help="Also run the doctor's checks, and write a JSON file to attach to a bug report.",
)
@make_json_option("the figures")
def command(rate: int, report: Path | None, as_json: bool) -> None:
    """Measure delay and CPU headroom on this board, with a synthetic voice.

    It can run beside the service. Only --report uses the microphone and the GPIOs, as `barkpad
    doctor` does. The report holds no audio, keys or PINs.
    """
    click.echo("Measuring, for a few seconds...", err=True)
    speed = measure_speed(
        voice.build_enrolment_takes(),
        quiet=voice.render_speech([], rate=rate, margin_s=0.75),
        digits=voice.render_speech(voice.DIGITS * 2, rate=rate),
        talk=voice.render_speech(voice.OTHERS[2:], rate=rate, gap_s=0.05, margin_s=0.3),
    )
    board = _MODEL.read_text().strip("\0") if _MODEL.exists() else platform.machine()
    fields = {"board": board, "rate": rate, **speed}
    max_load = max(speed["talk_cpu"], speed["idle_cpu"])
    if as_json:
        click.echo(json.dumps(fields))
    else:
        verdict = "answers may lag; stop other programs, or use a microphone at 16 kHz"
        if max_load < _COMFORTABLE_CPU:
            verdict = "this board keeps up easily"
        values = {**fields, "headroom": 1 / max_load, "verdict": verdict}
        lines = [(label, text.format_map(values)) for label, text in _LINES.items()]
        click.echo("\n".join(format_labelled_lines(lines)))
    if report:
        _write_report(report, {**fields, "real_time_factor": max_load})


def _write_report(path: Path, measurements: dict[str, object]) -> None:
    """Write `measurements` to `path` as JSON, with the system, memory and doctor's findings."""
    from barkpad.cli.checks import run_checks

    report = {
        "barkpad": version("barkpad"),
        "system": platform.platform(),
        "python": platform.python_version(),
        "numpy": version("numpy"),
        "instruction_set": get_instruction_set(),
        **measurements,
        "peak_memory_mib": _read_memory_mib("/proc/self/status", "VmHWM"),
        "total_memory_mib": _read_memory_mib("/proc/meminfo", "MemTotal"),
        "doctor": [
            {"grade": finding.grade, "subject": finding.subject}
            | ({"text": finding.text} if finding.subject in _REPORTABLE_SUBJECTS else {})
            for finding in run_checks(None, None, None, False, _LISTEN_S)
        ],
    }
    with translate_os_error(f"write {path}", "Choose another path"):
        path.write_text(json.dumps(report, indent=2) + "\n", "utf-8")
    click.echo(f"Wrote {escape_control_characters(str(path))}.", err=True)


def _read_memory_mib(proc_path: str, field: str) -> int:
    size_kib = Path(proc_path).read_text().partition(f"{field}:")[2].split()[0]
    return round(int(size_kib) / 1024)
