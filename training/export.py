"""Writes the weights in CHECKPOINT to OUTPUT, in the form that the package loads."""

from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
from torch import nn

from barkpad.speech.weights import open_weights, save_weights
from training.model.encoder import ConvolutionStack
from training.model.english_head import BlockStack
from training.model.recogniser import Recogniser
from training.tokens import PHONES, WORDS


def export_weights(model: Recogniser, path: Path) -> None:
    arrays: dict[str, Any] = {"english_head.words": WORDS, "english_head.phones": PHONES}
    arrays |= {name: values.half().numpy() for name, values in model.state_dict().items()}
    for name, module in model.named_modules():
        if isinstance(module, BlockStack):
            arrays[f"{name}.dilations"] = [block.dilation for block in module.blocks]
        elif isinstance(module, ConvolutionStack):
            arrays |= {
                f"{name}.dilations": module.dilations,
                f"{name}.lookaheads": module.lookaheads,
            }
        elif isinstance(module, nn.Linear) and module.bias is None:
            arrays[f"{name}.bias"] = np.zeros(module.out_features, np.float16)
    save_weights(path, arrays)


def import_weights(model: Recogniser, path: Path) -> None:
    with open_weights(path) as arrays:
        model.load_state_dict({name: torch.tensor(arrays[name]) for name in model.state_dict()})


@click.command(help=__doc__)
@click.argument("checkpoint", type=click.Path(exists=True, path_type=Path))
@click.argument("output", type=click.Path(path_type=Path))
def main(checkpoint: Path, output: Path) -> None:
    model = Recogniser()
    model.load_state_dict(torch.load(checkpoint, "cpu")["model"])
    export_weights(model, output)


if __name__ == "__main__":
    main()
