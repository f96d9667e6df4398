"""Spells those of a question's words that are not keys, and has the pipeline listen for them."""

import logging
from functools import partial

from barkpad.device.vocabulary import Vocabulary
from barkpad.errors import BarkpadError
from barkpad.recognition.phones import SpelledWord
from barkpad.recognition.pipeline import RecognitionPipeline
from barkpad.settings import FormSettings
from barkpad.worker import InlineWorker

log = logging.getLogger(__name__)

_Words = tuple[str, ...]
_Result = tuple[SpelledWord, ...] | BarkpadError | None  # None while the worker has the job

_MAX_CACHED_QUESTIONS = 64  # beside the form's fields


class AnswerWords:
    """The dictionary is read on `worker`: for `form` in advance, and for a question when asked."""

    def __init__(
        self, form: FormSettings, pipeline: RecognitionPipeline, worker: InlineWorker
    ) -> None:
        self._form_words = dict.fromkeys(field.words for field in form.fields)
        self._pipeline, self._worker = pipeline, worker
        self._vocabulary = Vocabulary()
        self._results: dict[_Words, _Result] = {}
        self._active_words: tuple[SpelledWord, ...] = ()

    @property
    def form_error_message(self) -> str | None:
        results = map(self._results.get, self._form_words)
        messages = (str(result) for result in results if isinstance(result, BarkpadError))
        return " ".join(dict.fromkeys(messages)) or None

    def set_vocabulary(self, vocabulary: Vocabulary) -> None:
        if vocabulary.recogniser is not self._vocabulary.recogniser:
            self._vocabulary, self._results = vocabulary, {}
            for words in self._form_words:
                self._look_up_words(words)

    def pop_error(self, words: _Words) -> BarkpadError | None:
        """Return why a program's `words` cannot be heard. The next call tries them again."""
        if not isinstance(result := self._look_up_words(words), BarkpadError):
            return None
        if words not in self._form_words:
            del self._results[words]
        return result

    def activate(self, words: _Words) -> bool:
        """Listen for `words` in place of the last ones. Return False until they are spelled."""
        result = self._look_up_words(words)
        spelled_words = result if isinstance(result, tuple) else ()
        if spelled_words != self._active_words:
            self._active_words = spelled_words
            self._pipeline.set_answer_words(spelled_words)
        return result is not None

    def _look_up_words(self, words: _Words) -> _Result:
        results = self._results
        if not words:
            return ()
        if words not in results:
            asked = [key for key in results if key not in self._form_words]
            for key in asked[:-_MAX_CACHED_QUESTIONS]:
                del results[key]
            missing_words = self._vocabulary.find_missing_words(words)
            results[words] = None if missing_words else ()
            if missing_words:
                store = partial(self._store_result, results, words)
                self._worker.submit(partial(self._vocabulary.spell_answers, words), store, store)
        return results[words]

    def _store_result(self, results: dict[_Words, _Result], words: _Words, result: _Result) -> None:
        """`results` is that of the vocabulary which was asked, and may have been replaced since."""
        results[words] = result
        if isinstance(result, BarkpadError) and words in self._form_words:
            log.warning("%s", result)
