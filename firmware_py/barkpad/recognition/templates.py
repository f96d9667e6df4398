"""Turns people's takes into templates, and caches them in a file that is safe to lose."""

import contextlib
import json
import zlib
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from barkpad.errors import InputError
from barkpad.recognition.takes import Take
from barkpad.recognition.variants import find_variants
from barkpad.speech.bark import NARROWBAND_SAMPLE_RATE, FeatureMatrix, get_analysis_rate
from barkpad.speech.encoder import EMBEDDING_SIZE
from barkpad.speech.features import TEMPLATE_MARGIN_FRAMES, extract_word_features
from barkpad.speech.weights import open_weights

_VERSION = 8  # raise it with any change to how takes become templates, so that caches are rebuilt
_MAX_TEMPLATES = 8  # of one pronunciation: with more takes than this, matching costs no more
_CHECKSUM_BYTES = 4


class Template(NamedTuple):
    """One take, trimmed to its word."""

    label: str
    embeddings: FeatureMatrix
    weights: NDArray[np.float32]
    variant: int | None = None  # shared by the takes of one person's one pronunciation


def get_common_rate(takes: Sequence[Take]) -> int:
    """Return the analysis rate whose bands all the takes have."""
    return get_analysis_rate(
        min((take.clip.rate for take in takes), default=NARROWBAND_SAMPLE_RATE)
    )


def load_templates(
    people: Sequence[Sequence[Take]], rate: int, cache: Path | None
) -> list[Template]:
    """Build them at `rate`, unless the file `cache` holds those of the same takes."""
    fingerprint = _compute_fingerprint(people, rate) if cache else ""
    if cache and (templates := _read_cache(cache, fingerprint)):
        return templates
    variants = [variant for takes in people for variant in _build_variants(takes, rate)]
    templates = [
        template._replace(variant=index)
        for index, variant in enumerate(variants)
        for template in variant
    ]
    if not templates:
        raise InputError("No take in the profile holds speech. Run `barkpad enroll` again.")
    if cache:
        with contextlib.suppress(OSError):  # a full or read-only disk only makes each start slower
            _write_cache(cache, templates, fingerprint)
    return templates


def _build_variants(takes: Sequence[Take], rate: int) -> list[list[Template]]:
    """Return each pronunciation's templates. A take with no speech, or an outlier, is left out."""
    words = ((take.label, extract_word_features(take.clip, rate)) for take in takes)
    candidates = [
        Template(label, word.embeddings, word.weights) for label, word in words if len(word.weights)
    ]
    variants, margin = [], TEMPLATE_MARGIN_FRAMES
    for variant in find_variants(
        [template.label for template in candidates],
        [template.embeddings[margin:-margin] for template in candidates],
    ):
        count = min(len(variant.indices), _MAX_TEMPLATES)
        # They are spread from the most typical to the least.
        ranks = (step * len(variant.indices) // count for step in range(count))
        variants.append([candidates[variant.indices[rank]] for rank in ranks])
    return variants


def _compute_fingerprint(people: Sequence[Sequence[Take]], rate: int) -> str:
    """Takes have checksums, since a hash would take a Zero longer than the rest of its start."""
    takes = [
        [(take.label, take.clip.rate, zlib.crc32(take.clip.samples.tobytes())) for take in takes]
        for takes in people
    ]
    with open_weights() as weights:
        return repr((_VERSION, weights["checksum"].item(), rate, takes))


def _write_cache(path: Path, templates: Sequence[Template], fingerprint: str) -> None:
    """Write a line of JSON, each frame's embedding and weight, and a checksum of both."""
    index = [fingerprint, [(take.label, len(take.weights), take.variant) for take in templates]]
    parts = [json.dumps(index).encode() + b"\n"]
    parts += [np.column_stack([take.embeddings, take.weights]).tobytes() for take in templates]
    content = b"".join(parts)
    path.touch(0o600)
    path.write_bytes(content + zlib.crc32(content).to_bytes(_CHECKSUM_BYTES))


def _read_cache(path: Path, fingerprint: str) -> list[Template] | None:
    """Return None if the file is missing or damaged, or was built from something else."""
    try:
        data = path.read_bytes()
    except OSError:
        return None
    content, header_size = memoryview(data)[:-_CHECKSUM_BYTES], data.find(b"\n") + 1
    if not content or zlib.crc32(content).to_bytes(_CHECKSUM_BYTES) != data[-_CHECKSUM_BYTES:]:
        return None
    cached_fingerprint, index = json.loads(data[:header_size])
    if cached_fingerprint != fingerprint:
        return None
    frames = np.frombuffer(content[header_size:], np.float32).reshape(-1, EMBEDDING_SIZE + 1)
    spans = pairwise(accumulate((length for _, length, _ in index), initial=0))
    return [
        Template(label, frames[start:stop, :-1], frames[start:stop, -1], variant)
        for (label, _, variant), (start, stop) in zip(index, spans, strict=True)
    ]
