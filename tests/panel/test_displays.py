from itertools import combinations, pairwise

import pytest
from gpiozero.pins.mock import MockPin
from hypothesis import given
from hypothesis import strategies as st

from barkpad.panel import MASK, Mode, Notification, View
from barkpad.panel.animations import ANIMATIONS, DisplayContent, animate_status_led, build_content
from barkpad.panel.glyphs import encode_glyphs
from helpers.waiting import wait_until

SEGMENTS = [5, 6, 13, 16, 26, 12, 25, 24]
DIGITS = [4, 9, 10, 11]
LEDS = [*SEGMENTS, 9, 10]
ONE_DIGIT = f'[panel]\ndisplay = "digit"\nsegment_gpios = {SEGMENTS}\nstatus_gpio = 27\n'
# As in any datasheet: bit 0 is segment a.
DIGIT_MASKS = [0x3F, 0x06, 0x5B, 0x4F, 0x66, 0x6D, 0x7D, 0x07, 0x7F, 0x6F]


def make_view(text):
    return View(Mode.LISTENING, tuple(text))


def pack_bits(get_levels):
    return sum(level << bit for bit, level in enumerate(get_levels))


@pytest.mark.parametrize(("common", "inverted"), [("cathode", 0), ("anode", 0xFF)])
def test_one_digit_segments_and_blank_on_close(harness, common, inverted):
    panel = harness.open_panel_with(f'{ONE_DIGIT}common = "{common}"')
    for digit, shape in enumerate(DIGIT_MASKS):
        panel.show(make_view(f"3{digit}"))
        assert pack_bits(harness.get_levels(SEGMENTS)) == shape ^ inverted
    harness.resources.close()
    assert pack_bits(harness.get_levels(SEGMENTS)) == inverted
    assert harness.get_levels([27]) == [0]


def test_digit_without_decimal_point_gpio(harness):
    harness.open_panel_with(f'[panel]\ndisplay = "digit"\nsegment_gpios = {SEGMENTS[:7]}').show(
        make_view(".")
    )
    assert harness.get_levels(SEGMENTS[:7]) == [0, 0, 1, 0, 0, 0, 0]


def test_new_key_shows_immediately_and_repeat_blinks(harness):
    panel = harness.open_panel_with(ONE_DIGIT)
    masks = []
    for entry in ("2", "22"):
        panel.show(make_view(entry))
        assert panel.notify(Notification.KEY) == 0
        masks.append(pack_bits(harness.get_levels(SEGMENTS)))
        harness.wait(0.2)
        masks.append(pack_bits(harness.get_levels(SEGMENTS)))
    assert masks == [DIGIT_MASKS[2], DIGIT_MASKS[2], 0, DIGIT_MASKS[2]]


def test_status_led_blinks_off_for_each_key(harness):
    panel = harness.open_panel_with("[panel]\nstatus_gpio = 27")
    panel.show(make_view("2"))
    panel.notify(Notification.KEY)
    assert harness.get_levels([27]) == [0]
    harness.wait(0.2)
    assert harness.get_levels([27]) == [1]


def test_microphone_loss_interrupts_notification(harness):
    panel = harness.open_panel_with(ONE_DIGIT)
    panel.notify(Notification.SAVED)
    panel.show(View(Mode.NO_MICROPHONE))
    assert pack_bits(harness.get_levels(SEGMENTS)) == 0x54


def test_refusal_temporarily_overlays_entry(harness):
    panel = harness.open_panel_with(ONE_DIGIT)
    panel.show(make_view("7"))
    panel.notify(Notification.REFUSED)
    assert pack_bits(harness.get_levels(SEGMENTS)) == 0x53
    harness.wait(1)
    assert pack_bits(harness.get_levels(SEGMENTS)) == DIGIT_MASKS[7]
    assert panel.get_timeout_s() == float("inf")


def test_submitted_entry_is_shown_until_next_key(harness):
    panel = harness.open_panel_with(ONE_DIGIT)
    panel.show(make_view("7"))
    panel.notify(Notification.SUBMITTED)
    panel.show(make_view(""))
    harness.wait(1)
    assert pack_bits(harness.get_levels(SEGMENTS)) == DIGIT_MASKS[7]
    panel.show(make_view("4"))
    panel.notify(Notification.KEY)
    assert pack_bits(harness.get_levels(SEGMENTS)) == DIGIT_MASKS[4]


def test_prompt_blinks_with_status_led(harness):
    harness.open_panel_with(ONE_DIGIT).show(View(Mode.ENROLLING, ("4",), take=1))
    samples = []
    for _ in range(6):
        samples.append((pack_bits(harness.get_levels(SEGMENTS)), *harness.get_levels([27])))
        harness.wait(0.25)
    assert samples == [(DIGIT_MASKS[4], 1), (DIGIT_MASKS[4], 1), (0, 0)] * 2


def test_ten_leds(harness):
    panel = harness.open_panel_with(f'[panel]\ndisplay = "leds"\nled_gpios = {LEDS}')
    for digit in range(10):
        panel.show(make_view(str(digit)))
        assert pack_bits(harness.get_levels(LEDS)) == 1 << digit


def test_four_leds_count_in_binary_with_ten_for_zero(harness):
    panel = harness.open_panel_with(f'[panel]\ndisplay = "binary"\nled_gpios = {LEDS[:4]}')
    for digit in range(10):
        panel.show(make_view(str(digit)))
        assert "".join(map(str, harness.get_levels(LEDS[:4]))) == f"{digit or 10:04b}"


class WatchedPin(MockPin):
    """Calls the factory's `watch` after each change, to sample all pins as a chip would."""

    def _change_state(self, value):
        changed = super()._change_state(value)
        if changed:
            self.factory.watch()
        return changed


def record_levels(harness, gpios):
    harness.factory.pin_class = WatchedPin
    pins, samples = [harness.factory.pin(gpio) for gpio in gpios], []
    harness.factory.watch = lambda: samples.append([int(pin.state) for pin in pins])
    return samples


@pytest.mark.parametrize("point", [[], [24]])
def test_multiplexed_digits_have_no_ghosting(harness, point):
    samples = record_levels(harness, SEGMENTS + DIGITS)
    panel = harness.open_panel_with(
        f'[panel]\ndisplay = "multiplexed"\nsegment_gpios = {SEGMENTS[:7] + point}\n'
        f"digit_gpios = {DIGITS}"
    )
    panel.show(make_view("904.2"))

    def get_lit_digits():
        return {(index, pack_bits(s[:8])) for s in samples for index in range(4) if s[8 + index]}

    expected = set(
        enumerate([DIGIT_MASKS[0], DIGIT_MASKS[4], 0x84 if point else 0x04, DIGIT_MASKS[2]])
    )
    wait_until(lambda: get_lit_digits() >= expected)
    harness.resources.close()
    assert get_lit_digits() == expected
    assert not any(harness.get_levels(SEGMENTS + DIGITS))


def decode_tm1637_commands(samples):
    """Decode as the datasheet says: start, bytes low bit first each with a ninth clock, stop."""
    commands, bits = [], None
    for (was_clock, was_data), (clock, data) in pairwise(list(samples)):
        if was_clock and clock and data < was_data:
            bits = []
        elif bits is not None and was_clock and clock and data > was_data:
            assert len(bits) % 9 == 1
            assert not any(bits[8::9]), "drove the line against the chip's acknowledgement"
            commands.append([pack_bits(bits[at : at + 8]) for at in range(0, len(bits) - 1, 9)])
            bits = None
        elif bits is not None and clock > was_clock:
            bits.append(data)
    return commands


def test_tm1637_receives_entry_then_blank_frame(harness):
    samples = record_levels(harness, [5, 6])
    panel = harness.open_panel_with(
        '[panel]\ndisplay = "tm1637"\nclock_gpio = 5\ndata_gpio = 6\nbrightness = 8'
    )
    panel.show(make_view("047"))
    wait_until(lambda: len(decode_tm1637_commands(samples)) == 3)
    harness.resources.close()
    assert decode_tm1637_commands(samples) == [
        *([0x40], [0xC0, 0, DIGIT_MASKS[0], DIGIT_MASKS[4], DIGIT_MASKS[7]], [0x8F]),
        *([0x40], [0xC0, 0, 0, 0, 0], [0x8F]),
    ]


def normalise_phase(animation):
    """Return `animation` in a canonical rotation, so that phase does not affect comparison."""
    repeated = animation * (240 // len(animation))
    return min(repeated[start:] + repeated[:start] for start in range(len(animation)))


@pytest.mark.parametrize("animate", [*dict.fromkeys(ANIMATIONS.values()), animate_status_led])
def test_mode_and_refusal_animations_are_distinct(animate):
    contents = {mode: build_content(View(mode)) for mode in Mode}
    contents["refused"] = DisplayContent(Notification.REFUSED.pattern)
    for one, other in combinations(contents, 2):
        assert normalise_phase(animate(contents[one])) != normalise_phase(
            animate(contents[other])
        ), (one, other)
    prompt, key = build_content(View(Mode.ENROLLING, ("7",), take=1)), build_content(make_view("7"))
    assert normalise_phase(animate(prompt)) != normalise_phase(animate(key))


@pytest.mark.parametrize("display_type", ANIMATIONS)
def test_no_pattern_matches_digit_frame(display_type):
    animate = ANIMATIONS[display_type]
    digits = {animate(build_content(make_view(digit)))[0] for digit in "0123456789"}
    assert len(digits) == 10
    contents = [build_content(View(mode)) for mode in Mode]
    contents += [DisplayContent(notification.pattern) for notification in Notification]
    contents += [build_content(View(Mode.LISTENING, (key,))) for key in [*"SOBZIgl#七", MASK, "oh"]]
    assert not digits & {frame for content in contents for frame in animate(content)}


@pytest.mark.parametrize("display_type", ANIMATIONS)
def test_fault_mode_overrides_entry(display_type):
    fault = ANIMATIONS[display_type](build_content(View(Mode.NO_MICROPHONE)))
    assert ANIMATIONS[display_type](build_content(View(Mode.NO_MICROPHONE, ("7",)))) == fault


@given(st.lists(st.text(), max_size=6), st.sampled_from(Mode), st.integers(0, 20))
def test_any_label_gives_frames_of_display_width(keys, mode, take):
    content = build_content(View(mode, tuple(keys), take))
    for display_type, width in {"digit": 1, "tm1637": 4, "leds": 10, "binary": 4}.items():
        assert {len(frame) for frame in ANIMATIONS[display_type](content)} == {width}


def test_non_latin_digits_and_accents_map_to_base_glyphs():
    assert encode_glyphs("٣७５É") == encode_glyphs("375e")


@pytest.mark.parametrize("display_type", ANIMATIONS)
def test_unknown_token_stays_visible(display_type):
    animate = ANIMATIONS[display_type]
    assert animate(build_content(make_view("1?34567"))) != animate(
        build_content(make_view("1234567"))
    )
