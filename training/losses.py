"""The training objectives."""

import torch
from torch import Tensor
from torch.nn import functional

from training.model.encoder import LOOKAHEAD_FRAMES
from training.model.recogniser import Encoding, Outputs
from training.rendering import Tensors
from training.sampling.batch import KEY_COUNT, ROWS_PER_EPISODE, TAKE_COUNT
from training.tokens import UNKNOWN

LATENCY_PENALTY = 0.1  # nats for each frame after a token's prompt emission
# And for each frame before it, so that "six" is not given before it can be told from "sixty".
EARLY_PENALTIES, MAX_EARLY_FRAMES = {"keys": 0.08, "english": 0.2, "phones": 0.0}, 8
OUT_OF_WINDOW_PENALTY = 15.0  # finite, so that a misaligned word still has a path
USUAL_TOKEN_COUNTS = {"keys": 8, "english": 8, "phones": 30}  # in a row
ROW_LABELS = "speech_spans", "is_cold_start", "has_talker", "talk_labels"


def find_unlabelled_frames(batch: Tensors, frame_count: int) -> Tensor:
    """From a cold start a background talker is the nearest voice, until the user speaks."""
    frames = torch.arange(frame_count, device=batch["speech_spans"].device)
    starts, stops = batch["speech_spans"].T[..., None]
    is_early: Tensor = (frames < starts // 2 + LOOKAHEAD_FRAMES) | (stops == 0)
    return is_early & (batch["is_cold_start"] & batch["has_talker"])[:, None]


def select_rows(batch: Tensors, name: str) -> Tensors:
    """Return the labels of the rows that the head `name` scores."""
    if name == "keys":
        episode_count = len(batch["take_spans"]) // (KEY_COUNT * TAKE_COUNT)
        rows = torch.arange(episode_count * ROWS_PER_EPISODE)
    else:
        rows = batch["english.is_valid"].nonzero()[:, 0].cpu()
    return {
        key: values[rows]
        for key, values in batch.items()
        if key.split(".")[0] in (name, *ROW_LABELS)
    }


def compute_ctc_losses(log_posteriors: Tensor, batch: Tensors, name: str) -> Tensor:
    """Return each row's CTC loss, over the alignments that keep every token in its window."""
    batch = select_rows(batch, name)
    row_count, frame_count, _ = log_posteriors.shape
    tokens, first, prompt, last = batch[f"{name}.columns"][:, None].long().unbind(3)
    frames = torch.arange(frame_count, device=tokens.device)[:, None]
    is_inside = (frames >= first) & (frames <= last)
    early_frames = (prompt - frames).clamp(0, MAX_EARLY_FRAMES) * (tokens != UNKNOWN)
    penalties = (frames - prompt).clamp(min=0) * LATENCY_PENALTY
    penalties = penalties + early_frames * EARLY_PENALTIES[name]
    penalties = torch.where(is_inside, penalties, OUT_OF_WINDOW_PENALTY)
    is_unlabelled = find_unlabelled_frames(batch, frame_count)[..., None]
    emissions = log_posteriors.gather(2, tokens.expand(-1, frame_count, -1)) - penalties
    scores = torch.cat(
        [log_posteriors[..., :1] * ~is_unlabelled, emissions.masked_fill(is_unlabelled, -30)], 2
    )
    # PyTorch's gradient is right only for normalised scores, so the normaliser is added back.
    losses = functional.ctc_loss(
        scores.log_softmax(2).transpose(0, 1),
        batch[f"{name}.sequences"],
        torch.full((row_count,), frame_count),
        batch[f"{name}.lengths"],
        reduction="none",
        zero_infinity=True,
    )
    is_valid = batch[f"{name}.is_valid"] & (losses != 0)
    return (losses - scores.logsumexp(2).sum(1)) * is_valid


def get_log_posteriors(outputs: Outputs) -> Tensors:
    return {
        "keys": outputs.keys.log_posteriors,
        "english": outputs.english.token_logits.log_softmax(2),
        "phones": outputs.english.phone_logits.log_softmax(2),
    }


def compute_binary_loss(logits: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits[..., 0], labels.float(), mask.float())


def compute_losses(encoding: Encoding, outputs: Outputs, batch: Tensors) -> Tensors:
    losses = {
        name: compute_ctc_losses(log_posteriors, batch, name).mean() / USUAL_TOKEN_COUNTS[name]
        for name, log_posteriors in get_log_posteriors(outputs).items()
    }
    delay = 2 * LOOKAHEAD_FRAMES
    row_speech = functional.avg_pool1d(
        functional.pad(batch["is_speech"].float(), (delay, -delay)), 2
    )
    frames = torch.arange(encoding.take_vad_logits.shape[1] * 2, device=row_speech.device) - delay
    starts, stops = batch["take_spans"].T[..., None]
    take_speech = functional.avg_pool1d(((frames >= starts) & (frames < stops)).float(), 2)
    is_labelled = ~find_unlabelled_frames(batch, row_speech.shape[1])
    losses["vad"] = compute_binary_loss(encoding.rows.vad_logits, row_speech, is_labelled)
    losses["vad"] += compute_binary_loss(
        encoding.take_vad_logits, take_speech, (stops > 0).expand_as(take_speech)
    )
    for name, logits in (
        ("keys", outputs.keys.talk_logits),
        ("english", outputs.english.talk_logits),
    ):
        rows = select_rows(batch, name)
        is_unlabelled = find_unlabelled_frames(rows, logits.shape[1]) | (rows["talk_labels"] < 0)
        losses[f"{name} talk"] = compute_binary_loss(
            logits, rows["talk_labels"] > 0, ~is_unlabelled
        )
    return losses
