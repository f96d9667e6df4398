"""Every probability and duration that decides an entry. `keypad.stretch` scales the durations."""

from barkpad.recognition.strictness import THRESHOLDS

# One attempt. The recogniser sets the posterior that is accepted, for each strictness.
MIN_ACCEPT_POSTERIOR = {name: values.entry for name, values in THRESHOLDS.items()}
MIN_OFFER_POSTERIOR = 0.3
# A single alternative to a key, such as "fifty" for "fifteen", may take this fraction of the
# error probability that MIN_ACCEPT_POSTERIOR allows.
MAX_RIVAL_FRACTION = 0.5
MIN_CLEAR_KEY_POSTERIOR = 0.9  # another attempt cannot overrule such a key
CONTINUATION_PRIOR = 0.5  # that what follows a lost entry, or a hesitation, continues it
# A key that is much shorter than the same key just after it may be a false start: "se- seven".
FALSE_START_PRIOR = 0.5
MAX_FALSE_START_DURATION_RATIO = 0.65
MAX_FALSE_START_GAP_S = 0.6
MAX_FLUENT_GAP_S = 0.2  # median; in fluent speech the first of two equal words is always shorter
MIN_LONG_ENTRY_TOKENS = 3  # a shorter entry is repeated whole, and not asked about in part

# Two attempts.
MIN_COMBINED_POSTERIOR = 0.85
REPEAT_PRIOR = 0.75  # that the attempt after a failed one is the same number
CORRECTION_PRIOR = 0.06  # that the speaker changes a given digit when repeating
ERROR_CORRELATION = 0.6  # the fraction of a word's error probability that a repeat cannot remove
# How the posterior of "some other word" is split: the rest is uniform over the keys.
UNKNOWN_BLANK_FRACTION = 0.3
UNKNOWN_NEAREST_FRACTION = 0.4
MAX_HIDDEN_KEYS = 3  # in lost audio, or in a sound longer than any key

ATTEMPT_MEMORY_S = 15.0
ENTRY_GAP_S = 2.0  # careful dictation leaves up to 1.2 s between words
MIN_PAUSE_S = 1.0  # for a quick speaker
MIN_HESITATION_S = 2.5
PAUSE_TO_GAP_RATIO = 2  # a pause or hesitation is also this many times the median gap
CONTINUATION_TIMEOUTS = 3  # words may continue a lost entry for this many times keypad.pause_s
# After a longer gap, "forty two" may be 402, and "two hundred five" 2005.
MAX_GAP_AFTER_TENS_S = 0.35
MAX_GAP_AFTER_SCALE_S = 0.8
