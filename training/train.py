"""Trains the recogniser on FEATURE_DIRECTORY, on a GPU if there is one.

It resumes CHECKPOINT if that exists, and otherwise starts from INITIAL_WEIGHTS.
"""

import gc
import multiprocessing
import os
import random
import time
import zlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click
import torch
from torch import nn
from torch.utils.data import DataLoader, IterableDataset

from training.augmentation import Augmenter
from training.export import import_weights
from training.losses import compute_losses
from training.model.english_head import Block
from training.model.recogniser import Encoding, Recogniser
from training.muon import Muon
from training.rendering import Renderer, Tensors
from training.sampling.batch import Arrays
from training.sampling.dataset import Dataset
from training.sampling.sampler import ENGLISH_ROW_WEIGHTS, EPISODE_WEIGHTS, Sampler
from training.validation import Validator, move_batch

LOSS_WEIGHTS = {
    "keys": 1.5,
    "english": 1.0,
    "phones": 0.4,
    "vad": 1.0,
    "keys talk": 0.5,
    "english talk": 0.7,
}
# Fractions of the learning rate, by the first prefix that a parameter's name has.
LEARNING_RATE_SCALES = {
    "english_head.input": 0.1,
    "english_head": 0.7,
    "key_head.hidden_input": 1.0,
    "key_head.speech_output": 1.0,
    "key_head": 0.25,
    "encoder": 0.1,
}
WARMUP_STEPS = 60
ENGLISH_ROWS_PER_EPISODE = 32
WEIGHT_DECAY = 0.1
MAX_GRADIENT_NORM = 2.0
REPLAY_BATCH_COUNT = 120
CHECKPOINT_INTERVAL_S = 60
EXISTING_PATH = click.Path(exists=True, path_type=Path)

Example = tuple[Tensors, Encoding]


@dataclass(frozen=True)
class DeviceConfig:
    device: str
    episode_count: int
    learning_rate: float
    dropout: float
    process_count: int  # that update the shared weights, without locks
    worker_count: int  # that sample batches for each of those
    replay_count: int  # steps on earlier batches after each new one
    matmul_precision: str


CORE_COUNT = os.cpu_count() or 1
GPU_CONFIG = DeviceConfig("cuda", 24, 3e-3, 0.08, 1, min(CORE_COUNT, 14), 0, "high")
CPU_CONFIG = DeviceConfig("cpu", 1, 1.6e-3, 0.0, min(CORE_COUNT, 4), 0, 3, "highest")


class BatchStream(IterableDataset[Arrays]):
    def __init__(self, sampler: Sampler, episode_count: int) -> None:
        self._sampler, self._episode_count = sampler, episode_count

    def __iter__(self) -> Iterator[Arrays]:
        self._sampler.rng.seed(torch.initial_seed())
        while True:
            yield self._sampler.sample_batch(
                self._episode_count, self._episode_count * ENGLISH_ROWS_PER_EPISODE
            )


class Trainer:
    def __init__(self, augmenter: Augmenter, dropout: float = 0.0) -> None:
        self._augmenter = augmenter
        self.model = Recogniser().to(augmenter.device)
        blocks = [module for module in self.model.modules() if isinstance(module, Block)]
        for block in blocks:
            block.dropout.p = dropout
        matrices = [
            layer.weight for block in blocks for layer in (block.expansion, block.projection)
        ]
        matrix_set = set(matrices)
        groups = [
            {
                "params": parameter,
                "scale": next(
                    scale
                    for prefix, scale in LEARNING_RATE_SCALES.items()
                    if name.startswith(prefix)
                ),
            }
            for name, parameter in self.model.named_parameters()
            if parameter not in matrix_set
        ]
        self._muon = Muon(matrices, WEIGHT_DECAY)
        self._adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.02, fused=True)
        self.step_count, self.elapsed_s = 0, 0.0

    def generate_examples(self, batches: Iterator[Tensors], replay_count: int) -> Iterator[Example]:
        """Yield each batch with its encoding, and then `replay_count` recent ones again.

        Encoding is most of a step's cost, so with any `replay_count` only the heads are trained.
        """
        recent: deque[Example] = deque(maxlen=REPLAY_BATCH_COUNT if replay_count else 1)
        for batch in batches:
            batch = move_batch(batch, self._augmenter.device)
            rendered = Renderer(self._augmenter, batch, strength=1).render()
            with torch.set_grad_enabled(not replay_count):
                recent.append((batch, self.model.encode(*rendered, batch["take_spans"])))
            yield recent[-1]
            if len(recent) > REPLAY_BATCH_COUNT // 10:
                yield from random.sample(recent, replay_count)

    def run_step(self, example: Example, learning_rate: float) -> Tensors:
        batch, encoding = example
        losses = compute_losses(encoding, self.model(encoding, batch["english.is_valid"]), batch)
        self.model.zero_grad()
        torch.autograd.backward(
            torch.stack([loss * LOSS_WEIGHTS[name] for name, loss in losses.items()]).sum()
        )
        self.step_count += 1
        if nn.utils.clip_grad_norm_(self.model.parameters(), MAX_GRADIENT_NORM).isfinite():
            learning_rate *= min(1, self.step_count / WARMUP_STEPS)
            self._muon.step(learning_rate)
            for group in self._adam.param_groups:
                group["lr"] = learning_rate * group["scale"]
            self._adam.step()
        return {name: loss.detach() for name, loss in losses.items()}

    def save_checkpoint(self, path: Path) -> None:
        state = {
            "model": self.model.state_dict(),
            "muon": self._muon.momentum.bfloat16(),
            "adam": self._adam.state_dict(),
            "progress": (self.step_count, self.elapsed_s),
        }
        torch.save(state, temporary_path := path.with_suffix(".partial"))
        temporary_path.replace(path)

    def load_checkpoint(self, path: Path) -> None:
        state = torch.load(path, self._augmenter.device)
        self.model.load_state_dict(state["model"])
        self._muon.momentum.copy_(state["muon"])
        self._adam.load_state_dict(state["adam"])
        self.step_count, self.elapsed_s = state["progress"]


def load_batches(dataset: Dataset, episode_count: int, worker_count: int) -> Iterator[Tensors]:
    sampler = Sampler(dataset, EPISODE_WEIGHTS, ENGLISH_ROW_WEIGHTS)
    if worker_count:
        sampler.sample_batch(64, 128)  # fills its caches before the workers fork
    stream = BatchStream(sampler, episode_count)
    return iter(DataLoader(stream, None, num_workers=worker_count, pin_memory=worker_count > 0))


def print_report(trainer: Trainer, history: list[Tensors], validator: Validator) -> None:
    """Print the mean of each loss in `history`, then each validation error rate and loss."""
    means = {name: torch.stack([losses[name] for losses in history]).mean() for name in history[0]}
    losses = ", ".join(f"{name} {mean:.3f}" for name, mean in means.items())
    click.echo(f"{trainer.elapsed_s:.0f} s, step {trainer.step_count}: {losses}")
    for name, (error_rate, loss) in validator.measure(trainer.model).items():
        click.echo(f"  {name}: {error_rate:.1f}% token errors, loss {loss:.2f}")


def run_steps(
    trainer: Trainer, examples: Iterator[Example], duration_s: float, learning_rate: float
) -> Iterator[Tensors]:
    """Yield each step's losses, until `trainer.elapsed_s` reaches `duration_s`."""
    origin_s = time.monotonic() - trainer.elapsed_s
    while trainer.elapsed_s < duration_s:
        decay = min(1, 1.3 * (1 - trainer.elapsed_s / duration_s) + 0.003)
        losses = trainer.run_step(next(examples), learning_rate * decay)
        trainer.elapsed_s = min(time.monotonic() - origin_s, duration_s)
        yield losses


@click.command(help=__doc__)
@click.argument("feature_directory", type=EXISTING_PATH)
@click.argument("checkpoint", type=click.Path(path_type=Path))
@click.argument("initial_weights", type=EXISTING_PATH)
@click.option("--minutes", type=float, required=True, help="Training time, resumed runs included.")
@click.option("--episodes", type=int, help="Episodes in a batch. The default suits the device.")
@click.option("--learning-rate", type=float, help="The default suits the device.")
@click.option("--reports", default=10, show_default=True, help="How often to validate.")
def main(
    feature_directory: Path,
    checkpoint: Path,
    initial_weights: Path,
    minutes: float,
    episodes: int | None,
    learning_rate: float | None,
    reports: int,
) -> None:
    config = GPU_CONFIG if torch.cuda.is_available() else CPU_CONFIG
    device, episodes = torch.device(config.device), episodes or config.episode_count
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_float32_matmul_precision(config.matmul_precision)
    torch.set_flush_denormal(True)
    dataset = Dataset(feature_directory)
    augmenter = Augmenter(torch.from_numpy(dataset.codes).to(device))
    validator = Validator(dataset, augmenter, 6 * episodes)
    trainer = Trainer(augmenter, config.dropout)
    if checkpoint.exists():
        trainer.load_checkpoint(checkpoint)
    else:
        import_weights(trainer.model, initial_weights)
    # A run that goes on from another must not see the same batches again.
    seed = zlib.crc32(trainer.model.english_head.input.bias.numpy(force=True).data)
    duration_s, peak_rate = 60 * minutes, learning_rate or config.learning_rate

    def start_steps(rank: int) -> Iterator[Tensors]:
        torch.manual_seed(seed + rank)
        batches = load_batches(dataset, episodes, config.worker_count)
        examples = trainer.generate_examples(batches, config.replay_count)
        return run_steps(trainer, examples, duration_s, peak_rate)

    def run_extra_process(rank: int) -> None:
        for _ in start_steps(rank):
            if os.getppid() != parent_pid:
                return

    parent_pid = os.getpid()
    trainer.model.share_memory()
    gc.freeze()  # or each process's collector would copy the whole dataset
    for rank in range(1, config.process_count):
        context = multiprocessing.get_context("fork")
        context.Process(target=run_extra_process, args=(rank,), daemon=True).start()

    history, now_s = [], trainer.elapsed_s
    for losses in start_steps(0):
        history.append(losses)
        previous_s, now_s = now_s, trainer.elapsed_s
        is_checkpoint_due, is_report_due = (
            now_s == duration_s or now_s // interval_s > previous_s // interval_s
            for interval_s in (CHECKPOINT_INTERVAL_S, duration_s / reports)
        )
        if is_checkpoint_due:
            trainer.save_checkpoint(checkpoint)
        if is_report_due:
            print_report(trainer, history, validator)
            history.clear()


if __name__ == "__main__":
    main()
