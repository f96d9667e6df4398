"""Removes one prompt's echo from captured audio, and keeps any word that was said over it.

The stages are delay estimation, a linear echo-path model and residual echo suppression. Their
configurations were tuned on real voices with recorded room impulse responses.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from barkpad.audio import stft
from barkpad.audio.clip import Clip, Samples
from barkpad.audio.decibels import db_to_power_ratio
from barkpad.audio.echo_delay import estimate_delay
from barkpad.audio.echo_path import EchoPath
from barkpad.audio.echo_suppression import Suppression, suppress_echo
from barkpad.audio.low_band import detect_voiced_frames
from barkpad.audio.resample import resample
from barkpad.audio.stft import SPEECH_BAND, Spectra, seconds_to_frames

MAX_DELAY_S = 2.5  # 2 s in the loudspeaker, plus the playback and capture buffers


@dataclass(frozen=True)
class CancellerConfig:
    reverb_s: float = 0.5  # captured after the echo; doubled if the echo is still audible then
    reverb_check_s: float = 0.128  # the end of the capture that is tested for that
    default_delay_s: float = 0.3
    delay_jitter_s: float = 0.06
    headphones_prompt_count: int = 2  # after this many with no echo, a late one is not awaited
    speech_margin_s: float = 0.25  # kept around speech, for weak consonants and a pause
    min_audible_snr_db: float = 3.0
    min_speech_to_echo_db: float = 6.0  # speech with less is reported lost
    min_clean_speech_to_echo_db: float = 25.0  # the same, with `require_clean`


CONFIG = CancellerConfig()


class EchoRemoval(NamedTuple):
    """`samples` replace the captured ones, and `cuts` index those that must be left out.

    `cuts` is None if no echo was found. If `is_speech_lost`, they held speech that could not be
    separated from the echo.
    """

    samples: Samples
    cuts: list[slice] | None
    is_speech_lost: bool = False


class EchoCanceller:
    """Keeps the echo's delay and path from one prompt to the next."""

    def __init__(self) -> None:
        self._path = EchoPath()
        self._previous_delay_s: float | None = None
        self._inaudible_prompt_count = 0  # consecutive

    def expect_echo(self) -> None:
        """Search all delays up to MAX_DELAY_S again, even if recent prompts were inaudible."""
        self._inaudible_prompt_count = 0

    def predict_capture_s(self, prompt: Clip) -> float:
        """Return how much audio `remove_echo` will probably need, from the start of playback."""
        delay_s = self._previous_delay_s or CONFIG.default_delay_s
        return delay_s + CONFIG.delay_jitter_s + prompt.duration_s + CONFIG.reverb_s

    def remove_echo(
        self, prompt: Clip, captured: Clip, history: Clip, *, require_clean: bool = False
    ) -> EchoRemoval | float:
        """Return the result or, if `captured` is too short, the duration that it must have.

        `captured` starts when playback did, and `history` is the audio just before it. With
        `require_clean`, speech that needed noticeable processing counts as lost.
        """
        spectra = stft.compute_stft(captured)
        powers, history_powers = map(stft.compute_power, (spectra, stft.compute_stft(history)))
        noise = stft.estimate_noise(np.concatenate([history_powers, powers]))
        min_snr = db_to_power_ratio(CONFIG.min_audible_snr_db)
        is_audible = powers[:, SPEECH_BAND].sum(1) > min_snr * noise[SPEECH_BAND].sum()
        located_s = estimate_delay(stft.compute_stft(prompt), spectra, noise, MAX_DELAY_S)
        if located_s is None:
            is_headphones = self._inaudible_prompt_count >= CONFIG.headphones_prompt_count
            required_s = prompt.duration_s + (0 if is_headphones else MAX_DELAY_S)
        else:
            is_echo = is_audible & ~detect_voiced_frames(powers, noise)
            reverb_s = CONFIG.reverb_s * (
                2 if is_echo[-seconds_to_frames(CONFIG.reverb_check_s) :].all() else 1
            )
            required_s = located_s + prompt.duration_s + reverb_s
        if captured.duration_s < required_s:
            return required_s

        # An echo that was located last time may only be masked by a voice now.
        delay_s = self._previous_delay_s if located_s is None else located_s
        self._previous_delay_s = located_s
        self._inaudible_prompt_count = self._inaudible_prompt_count + 1 if delay_s is None else 0
        if delay_s is None:
            return EchoRemoval(captured.samples, None)
        start, stop = (
            int(time_s / stft.HOP_S) for time_s in (delay_s, delay_s + prompt.duration_s)
        )
        reference = _delay_prompt(prompt, delay_s, len(spectra))
        reference[: max(_find_next(is_audible, start) - 1, 0)] = 0  # the onset may have been muted
        modelled = self._path.estimate_echo(reference, spectra, noise)
        output = suppress_echo(reference, spectra, modelled, history_powers, noise)

        is_cut = np.zeros(len(spectra), bool)
        is_cut[start : _find_next(~is_audible, stop + 2) + 1] = True
        margin_frames = seconds_to_frames(CONFIG.speech_margin_s)
        is_word = stft.smooth(output.is_speech.astype(np.float32), margin_frames) > 0
        min_ratio = db_to_power_ratio(
            CONFIG.min_clean_speech_to_echo_db if require_clean else CONFIG.min_speech_to_echo_db
        )
        is_lost = any(_is_masked(output, word, min_ratio) for word in stft.find_runs(is_word))
        hop_size = stft.HOP_S * captured.rate
        cuts = [
            slice(round(run.start * hop_size), round(run.stop * hop_size))
            for run in stft.find_runs(is_cut if is_lost else is_cut & ~is_word)
        ]
        if is_lost or not is_word.any():  # all the audible echo is cut
            return EchoRemoval(captured.samples, cuts, is_lost)
        correction = Clip(stft.invert_stft(output.spectra - spectra), stft.RATE)
        samples = resample(correction, captured.rate).samples[: len(captured.samples)]
        return EchoRemoval(captured.samples + samples, cuts)


def _find_next(flags: NDArray[np.bool_], start: int) -> int:
    """Return the first index from `start` at which `flags` is set or has ended."""
    return start + int(np.append(flags[start:], True).argmax())


def _delay_prompt(prompt: Clip, delay_s: float, frame_count: int) -> Spectra:
    sample_count = frame_count * stft.HOP_SIZE
    padding = (round(delay_s * stft.RATE), sample_count)
    samples = np.pad(resample(prompt, stft.RATE).samples, padding)
    return stft.compute_stft(Clip(samples[:sample_count], stft.RATE))


def _is_masked(output: Suppression, word: slice, min_ratio: float) -> bool:
    """Return whether the frames `word` have under `min_ratio` times their residual echo's power."""
    speech_energy = stft.compute_power(output.spectra[word, SPEECH_BAND]).sum()
    echo_energy = output.residual_echo[word][output.is_speech[word]].sum()
    return bool(speech_energy < min_ratio * echo_energy)
