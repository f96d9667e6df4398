import json

import pytest

from barkpad.events import Key, Reason, Refusal, from_json, redact_event, to_json

POSTERIORS = {"5": 0.7, "9": 0.2, "": 0.05}
WORDS = [Key("5", 1, 2, 3, 0.7, POSTERIORS), Refusal(Reason.AMBIGUOUS, 1, 2, 3, "5", POSTERIORS)]


@pytest.mark.parametrize("word", WORDS)
def test_posteriors_are_not_serialised(word):
    serialised = json.dumps(to_json(word))
    assert "posteriors" not in serialised + repr(word)
    parsed = from_json(json.loads(serialised))
    assert (parsed, parsed.posteriors) == (word, {})


@pytest.mark.parametrize("word", WORDS)
def test_pin_mode_redacts_words_with_posteriors(word):
    assert redact_event(word) is None
