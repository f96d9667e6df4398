"""Lists the recordings of each corpus, which lies in its publisher's layout under one directory."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from training.data.extraction import Source
from training.feature_store import VALIDATION_PREFIX, Category, Record
from training.tokens import DIGITS, PROBES, TOKEN_INDICES

# The other speakers of these corpora are test speakers.
ARABIC_SPEAKERS = {5, 7, 9, 11, 13, 15, 17, 19, 23, 25, 27, 29}
MANDARIN_SPEAKERS = {
    "15307130120", "15307130124", "15307130233", "15307130288", "16307110258",
    "16307130023", "16307130043", "16307130133", "16307130194", "16307130198",
    "16307130307", "16307130322", "16307130370", "17307130064", "17307130354",
}  # fmt: skip
# Persian, Gujarati, Bengali and Vietnamese are kept for tests of an unheard language.
EXCLUDED_LANGUAGES = ("fa", "gu", "bn", "vi", "en")
# Package, pattern of a path, and the most recordings to take from one speaker.
DEBIAN_SPEECH = (
    ("gcin-voice", r"/ogg/(?P<label>[^/]+)/(?P<speaker>\d)\.ogg", 1300),
    ("klettres-data", r"/klettres/(?P<speaker>\w+)/\w+/(?P<label>[^/]+)\.ogg", 200),
    ("ktuberling-data", r"/sounds/(?P<speaker>\w+)/(?P<label>[^/]+)\.(ogg|opus|wav)", 120),
    ("tuxpaint-stamps-default", r"/(?P<label>[^/]+)_desc_(?P<speaker>\w+)\.ogg", 400),
)


def match_files(directory: Path, pattern: str) -> Iterator[tuple[Path, re.Match[str]]]:
    """Yield the files under `directory` whose paths end with `pattern`."""
    if not directory.is_dir():
        raise FileNotFoundError(f"{directory} is missing; docs/training.md lists the corpora.")
    for path in sorted(directory.rglob("*.*")):
        if match := re.search(pattern + "$", path.as_posix()):
            yield path, match


def read_transcripts(paths: Iterator[Path]) -> dict[str, str]:
    """Parse lines of an identifier and its text."""
    lines = (line for path in paths for line in path.read_text().splitlines())
    return {line.split()[0]: " ".join(line.lower().split()[1:]) for line in lines}


def list_speech_commands(root: Path, is_validation: bool = False) -> Iterator[Source]:
    directory = root / "speech_commands"
    listing = (directory / "testing_list.txt").read_text()
    test_speakers = set(re.findall(r"/(\w+)_nohash", listing))
    for path, match in match_files(directory, r"/([a-z]+)/(\w+)_nohash_(\d+)\.wav"):
        word, speaker = match[1], match[2]
        if (speaker in test_speakers) == is_validation and (is_validation or word not in PROBES):
            yield Source(path, Record("word", speaker, word, True))


def list_audiomnist(root: Path) -> Iterator[Source]:
    for path, match in match_files(root / "AudioMNIST/data", r"/(\d)_(\d+)_(\d+)\.wav"):
        if int(match[3]) % 4 == 0:  # a speaker's 50 takes differ little
            yield Source(path, Record("word", match[2], DIGITS[int(match[1])], True))


def list_speechocean(root: Path) -> Iterator[Source]:
    directory = root / "speechocean762"
    texts = read_transcripts(directory.glob("*/text"))
    for path, match in match_files(directory, r"/SPEAKER(\d+)/(\d+)\.WAV"):
        if text := texts.get(match[2]):
            record = Record("sentence", match[1], text, True)
            yield Source(path, record, has_phone_alignment=int(match[1]) % 4 == 0)


def list_librispeech(root: Path) -> Iterator[Source]:
    directory = root / "LibriSpeech"
    texts = read_transcripts(directory.rglob("*.trans.txt"))
    counts: Counter[str] = Counter()
    pattern = r"/(dev-clean|test-clean|train-clean-5)/\d+/\d+/((\d+)-[\d-]+)\.flac"
    for path, match in match_files(directory, pattern):
        subset, name, speaker = match.groups()
        counts[speaker] += 1
        is_test_talker = subset == "train-clean-5" and int(speaker) % 4 == 0
        if name in texts and counts[speaker] <= 45 and not is_test_talker:
            record = Record("sentence", speaker, texts[name], True)
            yield Source(path, record, has_phone_alignment=counts[speaker] <= 14)


def list_talk(root: Path) -> Iterator[Source]:
    for path, match in match_files(root / "talk", r"/(\w+)[^/]*"):
        yield Source(path, Record("sentence", match[1], is_english=True))


def list_harper_valley(root: Path, is_validation: bool = False) -> Iterator[Source]:
    """Yield every segment with three token words or more, and a speaker's first 120 others."""
    directory = root / "gridspace-stanford-harper-valley/data"
    counts: Counter[int] = Counter()
    for path, match in match_files(directory / "audio", r"/(agent|caller)/(\w+)\.wav"):
        role, call = match.groups()
        speaker = json.loads((directory / f"metadata/{call}.json").read_text())[role]["speaker_id"]
        if (speaker % 6 == 0) != is_validation:
            continue
        for segment in json.loads((directory / f"transcript/{call}.json").read_text()):
            text = " ".join(segment["human_transcript"].split())
            if segment["speaker_role"] != role or not re.fullmatch(r"[a-z' ]+", text):
                continue
            is_token = [word in TOKEN_INDICES for word in text.split()]
            counts[speaker] += sum(is_token) < 3
            if all(is_token) or (
                not is_validation and (sum(is_token) >= 3 or counts[speaker] <= 120)
            ):
                start_s = segment["offset_ms"] / 1000
                interval_s = max(start_s - 0.08, 0), start_s + segment["duration_ms"] / 1000 + 0.1
                yield Source(path, Record("sentence", str(speaker), text, True), interval_s)


def list_an4(root: Path) -> Iterator[Source]:
    listing = "".join(path.read_text() for path in (root / "an4/etc").glob("*.transcription"))
    lines = re.findall(r"^(?:<s>)?([^<(]*)(?:</s>)? *\((.*)\)", listing, re.MULTILINE)
    texts = {name: text.strip().lower() for text, name in lines}
    for path, match in match_files(root / "an4/wav", r"/(\w+)/([\w-]+)\.wav"):
        if text := texts.get(match[2]):
            yield Source(path, Record("sentence", match[1], text, True), has_phone_alignment=True)


def list_arabic(root: Path) -> Iterator[Source]:
    directory = root / "arabic-speech-commands-dataset/dataset"
    for path, match in match_files(directory, r"/([\w ]+)/(\d+)_NO_\d+\.wav"):
        if int(match[2]) in ARABIC_SPEAKERS:
            yield Source(path, Record("word", match[2], match[1].replace(" ", "-")))


def list_mandarin(root: Path) -> Iterator[Source]:
    pattern = r"/(\d+)/\d+[-_](\d\d)[-_](\d\d?)\.wav"
    for path, match in match_files(root / "DSPSpeech-20/speech_data", pattern):
        if match[1] in MANDARIN_SPEAKERS and int(match[3]) <= 10:
            yield Source(path, Record("word", match[1], match[2]))


def list_debian_words(root: Path) -> Iterator[Source]:
    for package, pattern, max_count in DEBIAN_SPEECH:
        counts: Counter[str] = Counter()
        for path, match in match_files(root / "debian" / package, pattern):
            speaker = match["speaker"]
            counts[speaker] += 1
            if not speaker.startswith(EXCLUDED_LANGUAGES) and counts[speaker] <= max_count:
                yield Source(path, Record("word", f"{package}/{speaker}", match["label"]))


def list_sounds(root: Path) -> Iterator[Source]:
    effects = r"/stamps/(animals|vehicles|household|hobbies)/(?!.*_desc).*\.ogg"
    selections: list[tuple[Category, str, str]] = [
        ("noise", "noise", r"\.(ogg|wav|flac)"),
        ("noise", "debian/tuxpaint-stamps-default", effects),
        ("music", "music", r"\.(ogg|wav|flac)"),
        ("music", "debian/fillets-ng-data", r"/rybky\d+\.ogg"),
    ]
    for category, directory, pattern in selections:
        for path, _ in match_files(root / directory, pattern):
            yield Source(path, Record(category), (0, 120))


def list_validation_words(root: Path, language: str) -> Iterator[Source]:
    is_english = language == "english"
    for path, match in match_files(root / "validation/words" / language, r"/([^/]+)_0\d\.flac"):
        text = DIGITS[int(match[1])] if is_english else match[1]
        yield Source(path, Record("word", path.parent.name, text, is_english))


def list_validation_numbers(root: Path) -> Iterator[Source]:
    for path, match in match_files(root / "validation/fluent", r"/(\w+)/strings/(\d+)_\w+\.flac"):
        text = " ".join(DIGITS[int(digit)] for digit in match[2])
        yield Source(path, Record("sentence", match[1], text, True))


CORPORA: dict[str, Callable[[Path], Iterator[Source]]] = {
    "an4": list_an4,
    "arabic": list_arabic,
    "mandarin": list_mandarin,
    "sounds": list_sounds,
    "talk": list_talk,
    "audiomnist": list_audiomnist,
    "speech-commands": list_speech_commands,
    "debian-words": list_debian_words,
    "harper-valley": list_harper_valley,
    "speechocean": list_speechocean,
    "librispeech": list_librispeech,
    f"{VALIDATION_PREFIX}speech-commands": partial(list_speech_commands, is_validation=True),
    f"{VALIDATION_PREFIX}harper-valley": partial(list_harper_valley, is_validation=True),
    f"{VALIDATION_PREFIX}fluent": list_validation_numbers,
    **{
        f"{VALIDATION_PREFIX}{language}": partial(list_validation_words, language=language)
        for language in ("arabic", "english", "mandarin", "persian", "spanish")
    },
}
