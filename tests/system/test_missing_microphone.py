from barkpad.control.client import Client
from helpers.waiting import wait_until


def test_one_capture_child_waits_for_missing_microphone(start_daemon, sound_system, digits_profile):
    microphone = sound_system.add("usb", card=1)
    microphone.unplug()
    daemon = start_daemon("--profile", digits_profile)
    daemon.wait_for_event("state", state="no-microphone")
    (child,) = daemon.get_child_pids()
    wait_until(lambda: Client.find().send_request("status")["microphone_failures"] >= 2)
    microphone.replug()
    daemon.wait_for_event("state", state="listening")
    assert daemon.get_child_pids() == [child]
