import json

from helpers import voice


def test_doctor_hint_names_card_of_microphone(run_barkpad, sound_system, digits_profile):
    loud = sound_system.add("usb", gains=(50.0,), card=2)
    loud.play(voice.render_speech("1" * 40, gap_s=0.3))
    result = run_barkpad("doctor", "--json", "--profile", digits_profile, "--listen", "1")
    findings = {f["subject"]: f["text"] for f in map(json.loads, result.stdout.splitlines())}
    assert "`alsamixer -c 2 -V capture`" in findings["clipping"]
