"""The key head in plain numpy and floating point: the specification of `native/key_*.c`."""

import numpy as np

from barkpad.recognition import key_head
from barkpad.recognition.key_head import MAX_COST, MAX_SQUARED_COST, compress_cost
from barkpad.speech.weights import open_weights
from helpers.subsequence_oracle import match_stream


def compute_own_features(embeddings, templates, take_count):
    """Return one key's frames x 5 scores, and its pace at each frame."""
    references, weights = zip(*((take.embeddings, take.weights) for take in templates), strict=True)
    options = key_head.WARP_COST, MAX_COST, key_head._BEAM, "cosine"
    matches = match_stream(embeddings, references, weights, *options)
    costs = np.minimum(matches[:, [0, 1, 3]], [[MAX_COST], [MAX_SQUARED_COST], [MAX_COST]])
    scores = np.sort(compress_cost(costs), 2)
    own = np.column_stack([scores[..., 0], scores[:, :2, : min(take_count, 4)].mean(2)])
    paces = np.maximum(matches[:, 2] / [*map(len, references)], key_head.MIN_PACE)
    paces = 4 * np.log(paces) * (1 - costs[:, 0] / MAX_COST)
    return own, paces[np.arange(len(paces)), costs[:, 0].argmin(1)]


def compute_features(embeddings, keys, recent_templates):
    """Return frames x keys x features. `recent_templates` maps a key's index to a list."""
    parts = [
        compute_own_features(embeddings, takes + recent_templates.get(index, []), len(takes))
        for index, takes in enumerate(keys)
    ]
    own, paces = (np.stack(values, 1) for values in zip(*parts, strict=True))
    rivals = [
        np.delete(own, index, 1).min(1, initial=key_head.MAX_RIVAL_SCORE)
        for index in range(len(keys))
    ]
    descriptions = np.tile(key_head.describe_keys(keys)[0], (len(own), 1, 1))
    return np.concatenate([own, np.stack(rivals, 1) - own, paces[..., None], descriptions], 2)


def compute_logits(output, keys, recent_templates):
    """Return frames x (blank, unknown, keys), and the talk logits."""
    with open_weights() as archive:
        weights = {name: archive[name] for name in archive if name.startswith("key_head.")}

    def apply_linear(name, *inputs):
        matrix, bias = (weights[f"key_head.{name}.{part}"] for part in ("weight", "bias"))
        return np.concatenate(inputs, -1, dtype=float) @ matrix.T + bias

    context, scale = np.tanh(output.context), key_head.HIDDEN_SCALE
    hidden = apply_linear("key_input", compute_features(output.embeddings, keys, recent_templates))
    hidden += apply_linear("context_input", context)[:, None]
    for index, dilation in enumerate(key_head.DILATIONS):
        padded = np.pad(hidden, ((2 * dilation, 0), (0, 0), (0, 0)))
        taps = [padded[tap * dilation :][: len(hidden)] for tap in range(3)]
        pooled = apply_linear(f"pooled_layers.{index}", hidden.max(1))[:, None]
        hidden = hidden + np.maximum(apply_linear(f"own_layers.{index}", *taps) + pooled, 0)
    summary = np.maximum(apply_linear("hidden_input", output.hidden * scale), 0)
    talk_logits, blank_terms = apply_linear("speech_output", hidden.max(1) * scale, summary).T
    others = apply_linear("other_output", hidden.max(1), context)
    others[:, 0] += blank_terms
    return np.column_stack([others, apply_linear("key_output", hidden)[..., 0]]), talk_logits
