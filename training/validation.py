"""Token error rates on speakers that training never hears."""

import torch

from barkpad.recognition.phones import count_edits
from training.augmentation import Augmenter
from training.feature_store import VALIDATION_PREFIX
from training.losses import compute_ctc_losses, get_log_posteriors, select_rows
from training.model.recogniser import Recogniser
from training.rendering import Renderer, Tensors
from training.sampling.batch import ROWS_PER_EPISODE, Arrays
from training.sampling.dataset import Dataset
from training.sampling.sampler import Sampler
from training.tokens import BLANK

KEY_CORPORA = ("arabic", "english", "mandarin", "persian", "spanish")
ENGLISH_CORPORA = (
    ("english", "words"),
    ("speech-commands", "words"),
    ("fluent", "sentences"),
    ("harper-valley", "numbers"),
)


def move_batch(batch: Arrays | Tensors, device: torch.device) -> Tensors:
    """The targets' lengths stay on the CPU, where the CTC loss reads them."""
    return {
        name: torch.as_tensor(values).to(
            "cpu" if name.endswith(".lengths") else device, non_blocking=True
        )
        for name, values in batch.items()
    }


class Validator:
    """Holds one fixed batch, of `episode_count` episodes or as many rows, for each corpus."""

    def __init__(self, dataset: Dataset, augmenter: Augmenter, episode_count: int) -> None:
        self._augmenter = augmenter
        self._batches: dict[tuple[str, str], Tensors] = {}
        plans = [("keys", corpus, "words") for corpus in KEY_CORPORA] + [
            ("english", *plan) for plan in ENGLISH_CORPORA
        ]
        for head, corpus, use in plans:
            weights = {(VALIDATION_PREFIX + corpus, use): 1.0}
            if VALIDATION_PREFIX + corpus in dataset.corpora:
                is_keys = head == "keys"
                # The model needs an episode in every batch; English scores leave its rows out.
                episode_weights = weights if is_keys else {("audiomnist", "words"): 1.0}
                sampler = Sampler(dataset, episode_weights, weights, is_augmented=False)
                sizes = (episode_count, 0) if is_keys else (1, episode_count * ROWS_PER_EPISODE)
                batch = move_batch(sampler.sample_batch(*sizes), augmenter.device)
                batch["english.is_valid"][:ROWS_PER_EPISODE] = is_keys
                self._batches[head, corpus] = batch

    @torch.no_grad()
    def measure(self, model: Recogniser) -> dict[str, tuple[float, float]]:
        """Return the token error rate in %, and the loss for each token, by head and corpus."""
        model.eval()
        metrics = {}
        for (head, corpus), batch in self._batches.items():
            rendered = Renderer(self._augmenter, batch, strength=0).render()
            encoding = model.encode(*rendered, batch["take_spans"])
            log_posteriors = get_log_posteriors(model(encoding, batch["english.is_valid"]))[head]
            loss = compute_ctc_losses(log_posteriors, batch, head).sum().item()
            columns, sequences, lengths, is_valid = (
                select_rows(batch, head)[f"{head}.{part}"].cpu()
                for part in ("columns", "sequences", "lengths", "is_valid")
            )
            error_count = token_count = 0
            for row, path in enumerate(log_posteriors.argmax(2).cpu()):
                if is_valid[row]:
                    expected = columns[row, sequences[row, : lengths[row]] - 1, 0].tolist()
                    decoded = [
                        token for token in path.unique_consecutive().tolist() if token != BLANK
                    ]
                    error_count += count_edits(decoded, expected)
                    token_count += len(expected)
            metrics[f"{head}/{corpus}"] = 100 * error_count / token_count, loss / token_count
        model.train()
        return metrics
