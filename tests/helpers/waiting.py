"""Waiting for another thread or process, without guessing how long it takes."""

import time

TIMEOUT_S = 30


def wait_until(condition, description="the condition", timeout_s=TIMEOUT_S):
    """Return `condition()` once it is true."""
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, f"timed out waiting for {description}"
        time.sleep(0.01)
    return result
