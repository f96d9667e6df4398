"""Mixes test words with noise, talk, music and reverb, to simulate a microphone's input.

This mixes samples. Training augments Bark energies instead, in batches, in PyTorch.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from barkpad.audio.clip import Clip, Samples
from barkpad.audio.decibels import db_to_power_ratio
from barkpad.audio.resample import resample

QUIET_SNR_DB = 40.0
LEAD_IN_S = 2.0  # time for the recogniser to estimate the noise floor
TALK_DB, MUSIC_DB, ECHO_DB = 20.0, 15.0, -3.0
RUN_TOGETHER_GAP_S = 0.0, 0.08


@dataclass(frozen=True)
class TrimConfig:
    """How a word is found in a take by its level alone."""

    frame_s: float = 0.02
    word_range_db: float = 28.0  # frames further below the peak are not part of the word
    max_pause_s: float = 0.3  # within a word, as in a doubled consonant
    # A longer take is assumed to include silence, from which the noise floor is estimated.
    max_trimmed_s: float = 0.8
    floor_quantile: float = 0.2
    floor_margin_db: float = 6.0
    min_range_db: float = 14.8  # however high the floor, frames this near the peak are kept


@dataclass(frozen=True)
class MixerConfig:
    fade_s: float = 0.005
    direct_sound_s: float = 0.0025  # of an impulse response; the rest is reverb
    max_reverb_s: float = 2.0
    pink_noise_s: int = 8
    min_noise_hz: float = 50.0
    speaker_offset_s: int = 37  # so that each speaker gets a different part of the background


_TRIM, _MIXER = TrimConfig(), MixerConfig()


@dataclass(frozen=True)
class Scene:
    """An acoustic condition.

    `snr_db`, `talk_db` and `music_db` are attenuations relative to the speaker's median word.
    `echo_db` is the reverb's level relative to the direct sound.
    """

    snr_db: float | None = None
    noise: tuple[Clip, ...] = ()  # each speaker gets one; with none, pink noise
    talk: tuple[Clip, ...] = ()
    talk_db: float = TALK_DB
    music: tuple[Clip, ...] = ()
    music_db: float = MUSIC_DB
    room: tuple[Clip, ...] = ()  # impulse responses; each speaker gets one
    echo_db: float = ECHO_DB
    run_together: bool = False

    @property
    def description(self) -> str:
        parts = [
            f"noise {self.snr_db:g} dB down" if self.snr_db is not None else "",
            f"talk {self.talk_db:g} dB down" * bool(self.talk),
            f"music {self.music_db:g} dB down" * bool(self.music),
            f"echo at {self.echo_db:+g} dB" * bool(self.room),
            "run together" * self.run_together,
        ]
        return ", ".join(filter(None, parts)) or "quiet"

    def list_conditions(self) -> list["Scene"]:
        """Return a scene for each single condition that this scene has recordings for."""
        noise = self.noise
        scenes = [Scene(None, noise), Scene(None, noise, run_together=True)]
        scenes += [Scene(20, noise), Scene(10, noise)]
        if self.talk:
            scenes.append(Scene(None, noise, talk=self.talk, talk_db=self.talk_db))
        if self.music:
            scenes.append(Scene(None, noise, music=self.music, music_db=self.music_db))
        echoes_db = (ECHO_DB, 6) if self.room else ()
        return scenes + [Scene(25, noise, room=self.room, echo_db=db) for db in echoes_db]


class SceneMixer:
    """Produces a continuous stream at `rate` Hz: speech, its reverb and the backgrounds of `scene`.

    Background levels are relative to `word_rms`. `speaker_index` selects the noise recording, the
    impulse response and the offset into the backgrounds.
    """

    def __init__(self, scene: Scene, rate: int, word_rms: float, speaker_index: int = 0) -> None:
        self.scene, self.rate = scene, rate
        noise = (
            (scene.noise[speaker_index % len(scene.noise)],)
            if scene.noise
            else (_make_pink_noise(rate),)
        )
        snr_db = QUIET_SNR_DB if scene.snr_db is None else scene.snr_db
        sources = (noise, snr_db), (scene.talk, scene.talk_db), (scene.music, scene.music_db)
        self._loops = [
            (_build_loop(clips, rate), np.float32(word_rms * 10 ** (-attenuation_db / 20)))
            for clips, attenuation_db in sources
            if clips
        ]
        self._position = _MIXER.speaker_offset_s * speaker_index * rate
        self._impulse_response = scene.room[speaker_index % len(scene.room)] if scene.room else None
        self._reverb_tail: Samples = np.zeros(0, np.float32)

    @property
    def time_s(self) -> float:
        """A clock that advances with the audio produced. Its origin is arbitrary."""
        return self._position / self.rate

    def mix(self, speech: Samples) -> Samples:
        """Return the stream's next samples: `speech` with reverb and backgrounds added."""
        mixed = (
            self._apply_reverb(speech, self._impulse_response)
            if self._impulse_response
            else speech.copy()
        )
        for loop, gain in self._loops:
            mixed += gain * loop[(self._position + np.arange(len(speech))) % len(loop)]
        self._position += len(speech)
        return mixed

    def mix_stream(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        """Yield each of `blocks` mixed, and then enough silence to end the last word."""
        yield from map(self.mix, blocks)
        yield self.mix_silence(LEAD_IN_S)

    def mix_silence(self, duration_s: float) -> Samples:
        return self.mix(np.zeros(round(duration_s * self.rate), np.float32))

    def mix_word(
        self, clip: Clip, wait_after_s: float, trim: bool = False
    ) -> tuple[Samples, float, float]:
        """Mix `clip` and `wait_after_s` of silence. With `trim`, first trim `clip` to its word.

        Return the samples, and the word's start and end in seconds from the first of them.
        """
        clip = resample(clip, self.rate)
        span = find_word_span(clip)
        samples = clip.samples[span] if trim else clip.samples
        start, stop = (0, len(samples)) if trim else (span.start, span.stop)
        speech = np.zeros(len(samples) + round(wait_after_s * self.rate), np.float32)
        speech[: len(samples)] = _apply_fades(samples, self.rate)
        return self.mix(speech), start / self.rate, stop / self.rate

    def _apply_reverb(self, speech: Samples, room: Clip) -> Samples:
        size = 1 << (len(speech) + round(_MIXER.max_reverb_s * self.rate)).bit_length()
        spectrum = _compute_reverb_spectrum(room, self.rate, self.scene.echo_db, size)
        sound: Samples = np.fft.irfft(np.fft.rfft(speech, size) * spectrum).astype(np.float32)
        sound[: len(self._reverb_tail)] += self._reverb_tail
        self._reverb_tail = sound[len(speech) :][: round(_MIXER.max_reverb_s * self.rate)]
        return sound[: len(speech)]


def compute_speech_rms(clips: Sequence[Clip]) -> float:
    """Return the median RMS level of the words in `clips`, excluding their silence."""
    powers = (_compute_frame_powers(clip.samples, clip.rate) for clip in clips)
    return float(
        np.median(
            [
                np.sqrt(p[p >= p.max() / db_to_power_ratio(_TRIM.word_range_db)].mean())
                for p in powers
            ]
        )
    )


@lru_cache(maxsize=1024)
def find_word_span(clip: Clip) -> slice:
    """Return the sample range of the word in `clip`.

    It uses only the signal's level, so that it is independent of the recogniser under test.
    """
    powers = _compute_frame_powers(np.diff(clip.samples, prepend=clip.samples[0]), clip.rate)
    threshold = powers.max() / db_to_power_ratio(_TRIM.word_range_db)
    if clip.duration_s > _TRIM.max_trimmed_s:
        floor = np.quantile(powers, _TRIM.floor_quantile) * db_to_power_ratio(_TRIM.floor_margin_db)
        threshold = np.clip(floor, threshold, powers.max() / db_to_power_ratio(_TRIM.min_range_db))
    loud_frames = np.flatnonzero(powers >= threshold)
    runs = np.split(
        loud_frames, 1 + np.flatnonzero(np.diff(loud_frames) * _TRIM.frame_s > _TRIM.max_pause_s)
    )
    word = max(runs, key=lambda run: float(np.sqrt(powers[run]).sum()))
    size = round(_TRIM.frame_s * clip.rate)
    return slice(max(0, word[0] - 1) * size, min(len(clip.samples), (word[-1] + 2) * size))


def _compute_frame_powers(samples: Samples, rate: int) -> Samples:
    size = min(round(_TRIM.frame_s * rate), len(samples))
    powers: Samples = samples[: len(samples) // size * size].reshape(-1, size).var(axis=1)
    return powers


def _apply_fades(samples: Samples, rate: int) -> Samples:
    """Return `samples` without DC offset and faded at both ends, so that joins do not click."""
    faded: Samples = samples - samples.mean()
    ramp = np.linspace(0, 1, min(round(_MIXER.fade_s * rate), len(faded)), dtype=np.float32)
    faded[: len(ramp)] *= ramp
    faded[::-1][: len(ramp)] *= ramp
    return faded


@lru_cache(maxsize=16)
def _build_loop(clips: tuple[Clip, ...], rate: int) -> Samples:
    """Return `clips` concatenated at `rate` Hz, each scaled to unit power."""
    parts = (_apply_fades(resample(clip, rate).samples, rate) for clip in clips)
    return np.concatenate([part / max(part.std(), np.float32(1e-9)) for part in parts])


@lru_cache(maxsize=8)
def _compute_reverb_spectrum(room: Clip, rate: int, echo_db: float, size: int) -> np.ndarray:
    response = resample(room, rate).samples
    response = response[np.abs(response).argmax() :][: round(_MIXER.max_reverb_s * rate)].copy()
    response[: round(_MIXER.direct_sound_s * rate)] = 0
    response *= 10 ** (echo_db / 20) / max(float(np.linalg.norm(response)), 1e-9)
    response[0] = 1
    return np.fft.rfft(response, size)


@cache
def _make_pink_noise(rate: int) -> Clip:
    white = np.random.default_rng(0).standard_normal(_MIXER.pink_noise_s * rate)
    hz = np.fft.rfftfreq(len(white), 1 / rate)
    gain = (hz >= _MIXER.min_noise_hz) / np.sqrt(np.maximum(hz, _MIXER.min_noise_hz))
    return Clip(np.fft.irfft(np.fft.rfft(white) * gain).astype(np.float32), rate)
