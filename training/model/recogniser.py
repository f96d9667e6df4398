"""The encoder with both of its heads."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from training.model.dtw import Matches, Templates, cut_templates, match_templates
from training.model.encoder import LOOKAHEAD_FRAMES, Encoder, EncoderOutput
from training.model.english_head import EnglishHead, EnglishOutput
from training.model.key_head import KeyHead, KeyOutput
from training.sampling.batch import KEY_COUNT, ROWS_PER_EPISODE, TAKE_COUNT

TEMPLATE_MARGIN_FRAMES = 1  # on each side of a take's word


class Encoding(NamedTuple):
    """A batch as the heads read it."""

    rows: EncoderOutput
    take_vad_logits: Tensor
    templates: Templates
    matches: Matches
    has_take: Tensor  # episodes x keys x takes


class Outputs(NamedTuple):
    english: EnglishOutput  # of the rows that `is_english` selects
    keys: KeyOutput


class Recogniser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.english_head, self.key_head = Encoder(), EnglishHead(), KeyHead()

    def encode(self, row_inputs: Tensor, take_inputs: Tensor, take_spans: Tensor) -> Encoding:
        """`take_spans` are in input frames, and are (0, 0) for an absent take."""
        is_present = take_spans[:, 1] > 0
        rows, present_takes = self.encoder(row_inputs), self.encoder(take_inputs[is_present])
        # An absent take is not worth encoding, so its neighbour stands in for it.
        indices = is_present.cumsum(0) - 1
        takes = EncoderOutput(
            present_takes.hidden, *(part.index_select(0, indices) for part in present_takes[1:])
        )
        has_take = is_present.view(-1, KEY_COUNT, TAKE_COUNT)
        # In use the spans come from the VAD, which is a frame out now and then.
        jitter = torch.randn(take_spans.shape, device=take_spans.device) * 0.6 * self.training
        starts, stops = (take_spans / 2 + LOOKAHEAD_FRAMES + jitter - 0.01).round().long().T
        templates = cut_templates(
            takes, starts - TEMPLATE_MARGIN_FRAMES, stops + TEMPLATE_MARGIN_FRAMES, len(has_take)
        )
        queries = rows.embeddings[: len(has_take) * ROWS_PER_EPISODE]
        matches = match_templates(queries.unflatten(0, (len(has_take), -1)), templates)
        return Encoding(rows, takes.vad_logits, templates, matches, has_take)

    def forward(self, encoding: Encoding, is_english: Tensor) -> Outputs:
        """`is_english` has a flag for each row."""
        rows, _, templates, matches, has_take = encoding
        episode_rows = EncoderOutput(*(part[: len(has_take) * ROWS_PER_EPISODE] for part in rows))
        keys = self.key_head(episode_rows, matches, templates, has_take)
        return Outputs(self.english_head(rows.hidden[is_english]), keys)
