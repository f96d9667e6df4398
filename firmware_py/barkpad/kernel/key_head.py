"""The key head, which C runs in one call: streaming DTW, each key's features, and the network."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from barkpad.kernel.binding import ffi, lib, select_isa
from barkpad.kernel.blocks import Floats, Weights, load_linear
from barkpad.kernel.convolution import Convolution, convert_frames
from barkpad.kernel.lanes import pack_references
from barkpad.kernel.subsequence import pack_columns
from barkpad.kernel.warping import METRICS, Frames

MAX_TAKES: int = lib.BP_MAX_TAKES
HISTORY_FRAMES: int = lib.BP_KEY_HISTORY

_FLOATS, _INTS = ffi.typeof("float[]"), ffi.typeof("int32_t[]")


class PackedTemplates:
    """A `bp_templates`: `references` with 8-bit frames, and each one's frames x (weight, bound)."""

    def __init__(self, references: Sequence[Frames], columns: Iterable[Frames]) -> None:
        isa = min(select_isa(), lib.BP_SSE2)  # a key's usual four takes fill four lanes
        layout = pack_references(references, "cosine", lib.bp_get_lane_count(isa), tile_frames=1)
        self.dimensions = len(layout.centre)
        self.lengths = [*map(len, references)]
        frames = layout.frames.swapaxes(1, 2).reshape(-1, self.dimensions, 1)
        self._costs = Convolution(-frames, np.ones(len(frames)), relu=True)
        # The struct does not keep what it points to alive.
        self._bank_buffers = [ffi.from_buffer(_INTS, array) for array in layout[:3]]
        self._buffers = (
            ffi.from_buffer(_FLOATS, pack_columns(layout, columns)),
            ffi.new(_INTS, self.lengths),
        )
        shape = len(references), self.dimensions, len(layout.starts) - 1
        bank = isa, METRICS["cosine"], *shape, *self._bank_buffers
        self.struct = ffi.new("bp_templates *", (bank, *self._buffers, self._costs.struct[0]))


class KeyNetwork:
    """A `bp_key_network`, from the arrays of `weights` whose names start with `prefix`."""

    def __init__(
        self, weights: Weights, prefix: str, dilations: Sequence[int], hidden_scale: float
    ) -> None:
        self._parts = parts = {
            name: load_linear(weights, f"{prefix}.{name}")
            for name in (
                "key_input",
                "context_input",
                "key_output",
                "other_output",
                "speech_output",
            )
        }
        parts["hidden_input"] = Convolution(
            weights[f"{prefix}.hidden_input.weight"][..., None] * np.float64(hidden_scale),
            weights[f"{prefix}.hidden_input.bias"],
            relu=True,
        )
        self._layers = [
            [load_linear(weights, f"{prefix}.{kind}_layers.{index}") for kind in ("own", "pooled")]
            for index in range(len(dilations))
        ]
        self.description_size = parts["key_input"].inputs - lib.BP_MATCH_FEATURES
        self.context_size = parts["context_input"].inputs
        self.hidden_size = parts["hidden_input"].inputs
        self._check_shapes(prefix, dilations)
        self._layer_structs = ffi.new(
            "bp_key_layer[]",
            [
                (dilation, own.struct[0], pooled.struct[0])
                for dilation, (own, pooled) in zip(dilations, self._layers, strict=True)
            ],
        )
        fields = {name: layer.struct[0] for name, layer in parts.items()}
        fields |= {"layer_count": len(dilations), "layers": self._layer_structs}
        self.struct = ffi.new("bp_key_network *", {**fields, "hidden_scale": hidden_scale})

    def _check_shapes(self, prefix: str, dilations: Sequence[int]) -> None:
        channels, summary_size = (
            self._parts[f"{name}_input"].outputs for name in ("key", "hidden")
        )
        expected = [
            (lib.BP_MATCH_FEATURES + max(self.description_size, 0), channels),
            (self.context_size, channels),
            (channels, 1),
            (channels + self.context_size, lib.BP_OTHER_TOKENS),
            (channels + summary_size, 2),
            (self.hidden_size, summary_size),
            *[(lib.BP_KEY_TAPS * channels, channels), (channels, channels)] * len(dilations),
        ]
        layers = chain(self._parts.values(), *self._layers)
        if (shapes := [(layer.inputs, layer.outputs) for layer in layers]) != expected:
            raise ValueError(f"the layers of {prefix} have shapes {shapes}, not {expected}")
        if min(dilations) < 1:
            raise ValueError(f"dilations must be positive, got {dilations}")


class PackedKeyHead:
    """A `bp_key_head`. It is immutable, and `settings` fills its first fields.

    `coarse` is the half-rate templates, and the index in `keys` of each one's key. Without it,
    every key is always active.
    """

    def __init__(
        self,
        settings: Mapping[str, float],
        network: KeyNetwork,
        keys: Sequence[PackedTemplates],
        descriptions: Floats,
        homophones: Sequence[Sequence[int]],
        coarse: tuple[PackedTemplates, Sequence[int]] | None = None,
    ) -> None:
        self.network, self.keys, self._coarse = network, keys, coarse
        self.dimensions = keys[0].dimensions
        descriptions = convert_frames(descriptions, network.description_size)
        pairs = [index for first, second in homophones for index in (first, second)]
        fields = {
            **settings,
            "network": network.struct,
            "key_count": len(keys),
            "homophone_count": len(homophones),
            "keys": ffi.new("bp_templates[]", [key.struct[0] for key in keys]),
            "descriptions": ffi.from_buffer(_FLOATS, descriptions),
            "homophones": ffi.new(_INTS, pairs),
        }
        if coarse:
            fields |= {"coarse": coarse[0].struct, "coarse_keys": ffi.new(_INTS, [*coarse[1]])}
        else:
            fields |= {"max_active_keys": len(keys), "shortlist_size": 1}
        self._fields = fields  # the struct does not keep what it points to alive
        self.struct = struct = ffi.new("bp_key_head *", fields)
        if not 0 < struct.shortlist_size <= min(lib.BP_MAX_SHORTLIST, struct.max_active_keys):
            raise ValueError(f"shortlist_size {struct.shortlist_size} is out of range")
        templates, coarse_keys = coarse or (keys[0], [0] * len(keys[0].lengths))
        if (
            not struct.max_active_keys <= len(keys) == len(descriptions)
            or len(coarse_keys) != len(templates.lengths)
            or not all(0 <= index < len(keys) for index in chain(pairs, coarse_keys))
            or any(other.dimensions != templates.dimensions for other in keys)
        ):
            raise ValueError(f"a count, index or dimension does not fit these {len(keys)} keys")
        lib.bp_prepare_key_head(struct)


class KeyStream:
    """A `bp_key_stream`. `offset` is subtracted from its unit embeddings; assign to its values."""

    def __init__(self, head: PackedKeyHead) -> None:
        self._head = head
        self.offset: Floats = np.zeros(head.dimensions, np.float32)
        self._embeddings: Floats = np.zeros((HISTORY_FRAMES, head.dimensions), np.float32)
        # The struct does not keep what it points to alive.
        self._recent_templates: dict[int, PackedTemplates | None] = {}
        self._buffers = (
            ffi.from_buffer(_FLOATS, self.offset),
            ffi.from_buffer(_FLOATS, self._embeddings),
            ffi.from_buffer(np.zeros(lib.bp_key_stream_bytes(head.struct), np.uint8)),
        )
        self._struct = ffi.new("bp_key_stream *", self._buffers)

    @property
    def key_frame_count(self) -> int:
        """The frames matched so far, summed over the keys, which shows what pruning saves."""
        return int(self._struct.key_frame_count)

    def score_frames(
        self, embeddings: Floats, context: Floats, hidden: Floats
    ) -> tuple[Floats, Floats]:
        """Return the posteriors, frames x (blank, unknown, keys), and the talk logits."""
        head, frame_count = self._head, len(embeddings)
        if not frame_count == len(context) == len(hidden):
            raise ValueError("embeddings, context and hidden must have the same frame count")
        posteriors = np.empty((frame_count, lib.BP_OTHER_TOKENS + len(head.keys)), np.float32)
        talk_logits = np.empty(frame_count, np.float32)
        lib.bp_score_keys(
            head.struct,
            self._struct,
            ffi.from_buffer(_FLOATS, convert_frames(embeddings, head.dimensions)),
            ffi.from_buffer(_FLOATS, convert_frames(context, head.network.context_size)),
            ffi.from_buffer(_FLOATS, convert_frames(hidden, head.network.hidden_size)),
            frame_count,
            ffi.from_buffer(_FLOATS, posteriors),
            ffi.from_buffer(_FLOATS, talk_logits),
        )
        return posteriors, talk_logits

    def copy_embeddings(self, frames: slice) -> Floats | None:
        """Return the unit embeddings at the negative indices `frames`, or None if too old."""
        frame_count = self._struct.frame_count
        if not -min(frame_count, HISTORY_FRAMES) <= frames.start < frames.stop <= 0:
            return None
        end_row = frame_count % HISTORY_FRAMES
        return self._embeddings[np.arange(end_row + frames.start, end_row + frames.stop)]

    def set_recent_template(self, key_index: int, template: PackedTemplates | None) -> None:
        """Give a key one more `template`, in place of any earlier one. None removes that."""
        key = self._head.keys[key_index]
        if key_index < 0 or (
            template
            and (
                template.dimensions != key.dimensions
                or len(template.lengths) != 1
                or template.lengths[0] > max(key.lengths)
            )
        ):
            raise ValueError(f"expected one template, no longer than those of key {key_index}")
        self._recent_templates[key_index] = template
        lib.bp_set_recent_template(
            self._head.struct, self._struct, key_index, template.struct if template else ffi.NULL
        )
