"""Refits both verifiers on the corpora in FEATURE_DIRECTORY, and writes them to OUTPUT.

The streams are decoded with the package's weights, its present verifiers included.
"""

import time
from itertools import chain
from pathlib import Path
from typing import Any

import click
import torch

from barkpad.speech.weights import save_weights
from training.sampling.dataset import Dataset
from training.verifier.fitting import fit_layers, measure_loss
from training.verifier.streams import generate_examples

VALIDATION_INTERVAL = 10  # in batches
# The streams have more distortion, near misses and wrong labels than dictation has, so the fitted
# logits are too small.
SHARPNESS = 1.8


@click.command(help=__doc__)
@click.argument("feature_directory", type=click.Path(exists=True, path_type=Path))
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--minutes", default=10.0, show_default=True, help="Decoding time for each head.")
def main(feature_directory: Path, output: Path, minutes: float) -> None:
    torch.set_num_threads(1)
    dataset = Dataset(feature_directory)
    arrays: dict[str, Any] = {}
    for name in ("keys", "english"):
        deadline_s, source = time.monotonic() + 60 * minutes, generate_examples(dataset, name, 0)
        batches = [next(source), next(source)]
        while time.monotonic() < deadline_s:
            batches.append(next(source))
        held_out = [*chain(*batches[::VALIDATION_INTERVAL])]
        del batches[::VALIDATION_INTERVAL]
        layers = fit_layers(examples := [*chain(*batches)], SHARPNESS)
        loss = measure_loss(layers, held_out)
        click.echo(f"{name}: {len(examples)} sounds, held-out loss {loss:.3f}")
        for index, (matrix, bias) in enumerate(layers):
            arrays |= {f"{name}.{index}.matrix": matrix, f"{name}.{index}.bias": bias}
    save_weights(output, arrays)


if __name__ == "__main__":
    main()
