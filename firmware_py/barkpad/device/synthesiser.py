"""Synthesises arbitrary text with the eSpeak NG command, which is an optional dependency."""

import io
import logging
import re
import subprocess
import wave
from collections.abc import Sequence
from functools import partial

import numpy as np

from barkpad.audio.clip import Clip
from barkpad.audio.resample import resample
from barkpad.device.phrases import RATE
from barkpad.errors import BarkpadError
from barkpad.worker import InlineWorker

log = logging.getLogger(__name__)

_WORDS_PER_MINUTE = 165  # the same as the stored phrases
_TIMEOUT_S = 20.0
_MAX_CACHED_CLIPS = 16


class SynthesisCache:
    """Synthesises text with `voice` on `worker`, and keeps the most recently used clips.

    `error_message` says why the latest synthesis failed, if it did.
    """

    def __init__(self, worker: InlineWorker, voice: str) -> None:
        self._worker, self._voice = worker, voice
        self._clips: dict[str, Clip | None] = {}  # least recently used first; None if it failed
        self._pending_texts: set[str] = set()
        self.error_message: str | None = None

    def request_clips(self, texts: Sequence[str]) -> bool:
        """Start to synthesise those of `texts` that are new. Return whether all are finished."""
        unused_texts = [text for text in self._clips if text not in texts]
        for text in unused_texts[:-_MAX_CACHED_CLIPS]:
            del self._clips[text]
        for text in texts:
            if text not in self._clips and text not in self._pending_texts:
                self._pending_texts.add(text)
                store = partial(self._store_result, text)
                self._worker.submit(partial(synthesise_speech, text, self._voice), store, store)
        return self._pending_texts.isdisjoint(texts)

    def get_clip(self, text: str) -> Clip | None:
        """Return the finished clip of `text`. After None, the next request tries it again."""
        if clip := self._clips.pop(text, None):
            self._clips[text] = clip
        return clip

    def _store_result(self, text: str, result: Clip | BarkpadError) -> None:
        self._pending_texts.remove(text)
        self._clips[text] = result if isinstance(result, Clip) else None
        error_message = None if isinstance(result, Clip) else str(result)
        if error_message not in (None, self.error_message):
            log.warning("%s", error_message)
        self.error_message = error_message


def synthesise_speech(text: str, voice: str) -> Clip:
    """Return `text` spoken by the eSpeak NG `voice`, or raise BarkpadError. Use a worker."""
    plain_text = re.sub(r"[\[\]\x00-\x1f]", " ", text)  # these start phoneme input and commands
    command = ["espeak-ng", "-v", voice, "-s", str(_WORDS_PER_MINUTE), "-b", "1", "--stdout"]
    try:
        process = subprocess.run(
            command, input=plain_text.encode(), capture_output=True, timeout=_TIMEOUT_S, check=True
        )
        with wave.open(io.BytesIO(process.stdout)) as wav:
            samples = np.frombuffer(wav.readframes(len(process.stdout)), "<i2")
            return resample(Clip(samples / np.float32(32768), wav.getframerate()), RATE)
    except FileNotFoundError:
        raise BarkpadError(
            "Speaking a prompt needs eSpeak NG. Run `sudo apt install espeak-ng`."
        ) from None
    except (OSError, subprocess.SubprocessError, wave.Error, EOFError) as error:
        raise BarkpadError(
            f"espeak-ng failed with speaker.voice = {voice!r} ({type(error).__name__}). "
            "Choose a language that `espeak-ng --voices` lists."
        ) from error
