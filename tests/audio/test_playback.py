"""`Loudspeaker` and its child process, on real PyAudio and a fake ALSA device."""

from contextlib import closing

import numpy as np

from barkpad.audio.clip import Clip
from barkpad.audio.playback import Loudspeaker
from barkpad.audio.playback_child import RATE
from helpers.waiting import wait_until

TONE = Clip(np.float32(0.5 * np.cos(np.arange(RATE // 5) * 2 * np.pi / 48)), RATE)


def wait_until_idle(speaker):
    speaker.launch()
    wait_until(lambda: not speaker.poll() and (speaker.is_idle or speaker.error_message))
    assert speaker.error_message is None


def play_tone(speaker):
    wait_until_idle(speaker)
    speaker.play(TONE)
    wait_until_idle(speaker)


def test_stream_stays_open_and_drains_each_sound(usb_speaker):
    with closing(Loudspeaker("USB speaker")) as speaker:
        play_tone(speaker)
        play_tone(speaker)
    (buffer_frames,) = usb_speaker.read_buffer_sizes()
    assert buffer_frames >= 0.1 * RATE
    played = np.fromfile(usb_speaker.directory / "played", np.int16)
    assert len(played) - len(np.trim_zeros(played, "b")) >= buffer_frames
    np.testing.assert_allclose(usb_speaker.wait_for(2).samples, TONE.samples, atol=1e-4)


def test_unplugging_while_idle_is_reported(usb_speaker):
    with closing(Loudspeaker("USB speaker")) as speaker:
        wait_until_idle(speaker)
        usb_speaker.set_fault("unplugged")
        assert "unplugged" in wait_until(
            lambda: speaker.poll() or speaker.error_message, timeout_s=10
        )


def test_iec958_only_card_plays_through_its_sysdefault(usb_speaker):
    """The definitions have the structure of alsa-lib's pcm/default.conf and cards/vc4-hdmi.conf."""
    hardware = usb_speaker.format_pcm("IEC958_SUBFRAME_LE", channel_count=2)
    # ALSA reads what follows a colon as arguments, so the listed name opens the second entry.
    usb_speaker.config.write_text(f"""
        pcm."vc4-hdmi (hw:3,0)" {{ type fake }}
        pcm."vc4-hdmi (hw" {{
            @args [ A B ] @args.A {{ type string default "" }} @args.B.type string
            type plug slave.pcm {{ {hardware} present $A }}
        }}
        cards.3 {{
            type plug
            slave.pcm {{ type iec958 slave {{ format IEC958_SUBFRAME_LE pcm {{ {hardware} }} }} }}
        }}
        pcm.sysdefault {{
            type empty
            slave.pcm {{ @func refer name {{ @func concat strings [
                "cards." {{ @func getenv vars [ ALSA_PCM_CARD ALSA_CARD ] default 0 }}
            ] }} }}
        }}
    """)
    with closing(Loudspeaker("hdmi")) as speaker:
        play_tone(speaker)
    subframes = np.fromfile(usb_speaker.directory / "played", np.uint32)
    left = np.trim_zeros((subframes[::2] >> 12).astype(np.int16))  # the sample is in bits 12-27
    np.testing.assert_allclose(left / 32768, TONE.samples, atol=1e-4)
