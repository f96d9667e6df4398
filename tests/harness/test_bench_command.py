import json

import pytest

from barkpad.profiles import store
from barkpad.profiles.profile import Profile
from barkpad.recognition.takes import Take
from helpers import voice


def test_bench_reports_speed_and_checks_without_keys(run_barkpad, tmp_path):
    takes = [
        Take(f"secret{take.label}", take.clip, take.name)
        for take in voice.build_enrolment_takes("12")
    ]
    store.save(tmp_path / "profile", Profile(tuple(takes)))
    assert run_barkpad("profile", "import", tmp_path / "profile").returncode == 0
    process = run_barkpad("bench", "--json", "--rate", "44100", "--report", tmp_path / "report")
    speed = json.loads(process.stdout)
    assert (process.returncode, speed["rate"], speed["templates"]) == (0, 44100, 40)
    assert speed["keys"] >= 3
    assert speed["delay_ms"] == pytest.approx(speed["wait_ms"] + speed["work_ms"])
    assert 50 < speed["wait_ms"] < 300  # counted in audio, so the machine's load cannot change it
    assert min(speed["work_ms"], speed["idle_cpu"], speed["talk_cpu"]) > 0

    text = (tmp_path / "report").read_text()
    report = json.loads(text)
    assert speed.items() <= report.items()
    assert report["real_time_factor"] >= speed["talk_cpu"]
    assert 10 < report["peak_memory_mib"] < report["total_memory_mib"]
    assert {"grade": "ok", "subject": "profile"} in report["doctor"]
    assert "secret" not in text
