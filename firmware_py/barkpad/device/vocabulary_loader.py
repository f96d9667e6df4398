"""Loads the active profiles on a worker, and keeps the pipeline's recogniser up to date."""

import logging
from dataclasses import replace
from functools import partial

from barkpad.device.answer_words import AnswerWords
from barkpad.device.messages import ApplyVocabulary, CompletionQueue, Message
from barkpad.device.vocabulary import Vocabulary
from barkpad.errors import BarkpadError, InputError
from barkpad.profiles import store
from barkpad.profiles.library import Library
from barkpad.recognition.pipeline import RecognitionPipeline
from barkpad.recognition.recogniser import Recogniser
from barkpad.settings import Settings
from barkpad.worker import InlineWorker

log = logging.getLogger(__name__)

_NOT_LOADED = Vocabulary()
_MAX_RETRY_INTERVAL = 32  # in calls of `refresh`


class VocabularyLoader:
    """Only a library as `source` is reloaded.

    The old vocabulary stays in use while a new one is built, and after a load that fails.
    """

    def __init__(
        self,
        settings: Settings,
        source: Recogniser | Vocabulary | Library,
        pipeline: RecognitionPipeline,
        worker: InlineWorker,
        completions: CompletionQueue,
    ) -> None:
        self._settings = settings
        self._pipeline = pipeline
        self._worker = worker
        self._defer = completions.defer
        self._signatures: dict[object, object] | None = None  # of the files, by path
        self._loaded_paths: list[object] = []
        self._failure_count = self._retry_countdown = 0
        self._is_detached = False
        self._library: Library | None = None
        self.answer_words = AnswerWords(settings.form, pipeline, worker)
        if isinstance(source, Library):
            self._library, self.vocabulary = source, _NOT_LOADED
            self.refresh()
        else:
            self.vocabulary = source if isinstance(source, Vocabulary) else Vocabulary(source)
            self.answer_words.set_vocabulary(self.vocabulary)

    @property
    def is_ready(self) -> bool:
        """Whether the input is open, and the vocabulary is loaded and prepared for its rate."""
        pipeline, vocabulary = self._pipeline, self.vocabulary
        is_loaded = vocabulary is not _NOT_LOADED
        return pipeline.is_open and is_loaded and vocabulary.is_prepared(pipeline.rate)

    def refresh(self) -> None:
        """Start a load if a profile has changed, or if the retry of a failed load is due."""
        if not self._library:
            return
        self._retry_countdown -= 1
        signatures = _read_signatures(self._library)
        if signatures != self._signatures or self._retry_countdown == 0:
            self._signatures, paths = signatures, list(signatures)
            input_rate = self._pipeline.rate if self._pipeline.is_open else None
            self._worker.submit(
                partial(_load_vocabulary, self._library, self._settings, input_rate),
                self._defer(partial(self._handle_loaded, paths)),
                self._defer(partial(self._handle_load_error, paths)),
            )

    def detach_recogniser(self) -> None:
        """Make the pipeline record utterances, until `reattach_recogniser`."""
        self._is_detached = True
        self._pipeline.set_recogniser(None)

    def reattach_recogniser(self) -> None:
        self._is_detached = False
        self.attach_recogniser()

    def attach_recogniser(self) -> None:
        """Give the pipeline the recogniser, once the worker has prepared it for the input rate."""
        pipeline, vocabulary = self._pipeline, self.vocabulary
        if self._is_detached or not pipeline.is_open:
            return
        if vocabulary.is_prepared(pipeline.rate):
            return pipeline.set_recogniser(vocabulary.recogniser)

        def handle_result(prepared: Vocabulary) -> list[Message]:
            is_superseded = self.vocabulary is not vocabulary
            return [] if is_superseded else self._set_vocabulary(prepared)

        def handle_error(error: BarkpadError) -> list[Message]:
            self._signatures = None  # so that the next `refresh` loads the profiles again
            return handle_result(Vocabulary(error_message=str(error)))

        pipeline.set_recogniser(None)
        job = partial(vocabulary.prepare, pipeline.rate)
        self._worker.submit(job, self._defer(handle_result), self._defer(handle_error))

    def _handle_loaded(self, paths: list[object], vocabulary: Vocabulary) -> list[Message]:
        self._failure_count = self._retry_countdown = 0
        self._loaded_paths = paths
        return self._set_vocabulary(vocabulary)

    def _handle_load_error(self, paths: list[object], error: BarkpadError) -> list[Message]:
        self._retry_countdown = min(1 << self._failure_count, _MAX_RETRY_INTERVAL)
        self._failure_count += 1
        # After a switch of people, the previous person's vocabulary must not stay in use.
        fallback = self.vocabulary if paths == self._loaded_paths else Vocabulary()
        self._loaded_paths = paths
        return self._set_vocabulary(replace(fallback, error_message=str(error), is_empty=False))

    def _set_vocabulary(self, vocabulary: Vocabulary) -> list[Message]:
        previous, self.vocabulary = self.vocabulary, vocabulary
        if vocabulary.error_message not in (None, previous.error_message):
            log.warning("%s", vocabulary.error_message)
        self.attach_recogniser()
        self.answer_words.set_vocabulary(vocabulary)
        return [ApplyVocabulary(is_reloaded=vocabulary.recogniser is not previous.recogniser)]


def _read_signatures(library: Library) -> dict[object, object]:
    """Return a value that changes whenever an active profile, or the list of them, does."""
    try:
        return {path: store.get_file_signature(path) for path in library.get_active_paths()}
    except (OSError, BarkpadError) as error:
        return {str(error): None}


def _load_vocabulary(library: Library, settings: Settings, input_rate: int | None) -> Vocabulary:
    """Build the active profiles' vocabulary, prepared for `input_rate` Hz if that is known."""
    warnings: list[str] = []
    profiles, errors = [], []
    for path in library.get_active_paths():
        try:
            profiles.append(store.require_keys(library.load(path, warnings.append)))
        except store.MissingProfileError as error:
            if library.explicit_path:
                return Vocabulary(error_message=str(error), is_empty=True)
        except InputError as error:  # one damaged profile must not disable the others
            errors.append(error)
    if errors and not profiles:
        raise errors[0]
    try:
        vocabulary = Vocabulary.build(profiles, settings, library.get_cache_path())
    except store.MissingProfileError as error:
        return Vocabulary(error_message=str(error), is_empty=True)
    if input_rate:
        vocabulary = vocabulary.prepare(input_rate)
    return replace(vocabulary, error_message=" ".join([*warnings, *map(str, errors)]) or None)
