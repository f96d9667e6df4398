import select

import pytest
from hypothesis import given
from hypothesis import strategies as st

from barkpad.gesture import Gesture
from barkpad.panel.button import STUCK_TIMEOUT_S, Debouncer

TAP = [Gesture.PRESS, Gesture.RELEASE, Gesture.TAP]
HOLD = [Gesture.PRESS, Gesture.HELD, Gesture.RELEASE, Gesture.HOLD]
BUTTON = "[panel]\nbutton_gpio = 17"

bounces = st.lists(st.tuples(st.floats(0, 0.02), st.floats(0, 0.02)), max_size=5)


@given(bounces, st.floats(0.03, 1.7) | st.floats(2.01, 25), bounces)
def test_bouncing_press_gives_one_tap_or_hold(closing, down_s, opening):
    debouncer, at_s, gestures = Debouncer(0.025, 2.0), 0.0, []
    for is_down, bounce_times, stable_s in ((True, closing, down_s), (False, opening, 1)):
        for touch_s, gap_s in bounce_times:
            gestures += debouncer.handle_edge(is_down, at_s) + debouncer.handle_edge(
                not is_down, at_s + touch_s
            )
            at_s += touch_s + gap_s
        gestures += debouncer.handle_edge(is_down, at_s)
        at_s += stable_s
    assert gestures + debouncer.advance(at_s) == (HOLD if down_s > 2 else TAP)


def test_edge_makes_descriptor_readable_and_gives_tap(harness):
    panel, button = harness.open_panel_with(BUTTON), harness.factory.pin(17)
    assert not select.select(panel.filenos, [], [], 0)[0]
    button.drive_low()
    assert select.select(panel.filenos, [], [], 0)[0]
    assert harness.wait(0.1) == TAP[:1]
    button.drive_high()
    assert harness.wait(0.1) == TAP[1:]
    assert not select.select(panel.filenos, [], [], 0)[0]
    assert panel.get_timeout_s() == float("inf")


def test_tap_during_loop_stall_is_not_hold(harness):
    panel, button = harness.open_panel_with(BUTTON), harness.factory.pin(17)
    button.drive_low()
    harness.monotonic_s += 0.1
    button.drive_high()
    harness.monotonic_s += 5
    assert panel.poll() == TAP


@pytest.mark.parametrize("spikes", [1, 40_000])
def test_glitches_give_no_gesture(harness, spikes):
    harness.open_panel_with(BUTTON)
    button = harness.factory.pin(17)
    for _ in range(spikes):
        button.drive_low()
        button.drive_high()
    assert harness.wait(0) + harness.wait(5) == []


def test_stuck_button_gives_no_hold_and_recovers(harness):
    harness.open_panel_with(BUTTON)
    button = harness.factory.pin(17)
    button.drive_low()
    assert harness.wait(10 * STUCK_TIMEOUT_S) == [*HOLD[:3], Gesture.STUCK]
    button.drive_high()
    assert harness.wait(1) == []
    button.drive_low()
    gestures = harness.wait(3)
    button.drive_high()
    assert gestures + harness.wait(1) == HOLD


def test_button_down_at_startup_gives_no_gesture():
    debouncer = Debouncer(0.025, 2.0, is_down=True)
    assert debouncer.advance(5) + debouncer.handle_edge(False, 5) + debouncer.advance(9) == []
