"""`barkpad eval`: measure accuracy on recordings, or on the installed profile."""

import dataclasses
import importlib.util
import json
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import chain
from pathlib import Path
from typing import get_args

import click
from rich.console import Console
from rich.progress import Progress

from barkpad.cli.methods import add_method_options
from barkpad.cli.options import (
    EXISTING_PATH_TYPE,
    PATH_TYPE,
    NumberRange,
    make_choice_option,
    make_json_option,
    profile_option,
    reject_unused_options,
)
from barkpad.cli.program import format_command
from barkpad.cli.scene_options import add_scene_options
from barkpad.control.client import load_combined_profile
from barkpad.errors import (
    BarkpadError,
    InputError,
    WarningCallback,
    escape_control_characters,
    translate_os_error,
)
from barkpad.harness import corpus, tables, terminal
from barkpad.harness.corpus import LabelledFiles, SpeakerLayout
from barkpad.harness.evaluation import DEFAULT_NUMBER_COUNT, Evaluation, EvaluationPlan
from barkpad.harness.methods import ClassicMethod, DefaultMethod
from barkpad.harness.metrics import Metrics, compute_rates
from barkpad.harness.scene import Scene
from barkpad.harness.splits import CROSS_FOLDS, ENROLLED_TAKES, MAX_FOLDS, Split, SplitName
from barkpad.install_advice import format_install_hint
from barkpad.profiles.profile import MAX_PROFILE_BYTES, MAX_TAKES, parse_label
from barkpad.profiles.take_directory import read_labelled_files
from barkpad.recognition.classic import ClassicOptions
from barkpad.recognition.recogniser import Strictness
from barkpad.recognition.takes import Take
from barkpad.speech.features import CachedClip


@click.command()
@click.argument("directory", required=False, type=PATH_TYPE, metavar="[DIR]")
@profile_option
@make_choice_option("--speakers", SpeakerLayout, "auto", "Whether DIR holds one speaker or many.")
@click.option(
    "--keys", metavar="LIST", help="Enrol only these, as in 0-9,enter; the rest are other words."
)
@add_method_options
@click.option("--built-in", is_flag=True, help="Test the built-in English voice; enrol nothing.")
@click.option(
    "--split",
    "split_name",
    type=click.Choice(get_args(SplitName)),
    help="[default: first; leave-one-out for a profile, or if no take would be left]",
)
@click.option("--takes", type=click.IntRange(1), help="Takes of each key to enrol.  [default: 4]")
@click.option("--folds", type=click.IntRange(2, MAX_FOLDS), help="For --split cross.  [default: 5]")
@click.option(
    "--numbers",
    type=click.IntRange(0, 10_000),
    default=DEFAULT_NUMBER_COUNT,
    show_default=True,
    help="Whole numbers for each speaker to dictate.",
)
@add_scene_options
@click.option(
    "--others", type=EXISTING_PATH_TYPE, help="Recordings of words that should give no key."
)
@click.option("--chatter", type=EXISTING_PATH_TYPE, help="Recordings of talk or any other sound.")
@click.option("--distances", is_flag=True, help="Add the table of distances.")
@make_json_option("the figures")
@click.option("--report", type=PATH_TYPE, metavar="DIR", help="Write CSV and HTML.")
@click.option(
    "--min-accuracy",
    metavar="PERCENT",
    callback=lambda context, option, text: _parse_fraction(text, option, context),
    help="Exit with 1 if fewer words are right: 95, 95% or 0.95.",
)
def command(
    directory: Path | None,
    profile: Path | None,
    speakers: SpeakerLayout,
    keys: str | None,
    method: Strictness | ClassicOptions,
    built_in: bool,
    split_name: SplitName | None,
    takes: int | None,
    folds: int | None,
    numbers: int,
    scene: Scene,
    survey: bool,
    others: Path | None,
    chatter: Path | None,
    distances: bool,
    as_json: bool,
    report: Path | None,
    min_accuracy: float | None,
) -> None:
    """Measure accuracy on the recordings in DIR, or with no DIR on the installed profile.

    DIR holds LABEL_anything.wav or LABEL/anything.wav, such a directory for each speaker, or
    DIGIT_SPEAKER_TAKE.wav. A take that is tested is never enrolled.
    """
    console = Console(stderr=True)

    @cache  # each speaker would repeat what is wrong with a chatter file
    def warn(message: str) -> None:
        console.print(
            f"Warning: {message}", markup=False, emoji=False, highlight=False, soft_wrap=True
        )

    speaker_takes: Iterable[tuple[str, list[Take]]]
    if directory:
        reject_unused_options(
            ["profile"], "and a directory cannot both be tested. Give one of them"
        )
        corpus_speakers = corpus.find_speakers(directory, speakers, warn)
        labels = [[label for label, _ in speaker.files] for speaker in corpus_speakers]
        speaker_takes = (
            (speaker.name, _read_takes(speaker.files, speaker.directory, warn))
            for speaker in corpus_speakers
        )
    else:
        reject_unused_options(["speakers"], "needs a directory of recordings")
        enrolled = list(map(_cache_features, load_combined_profile(profile).takes))
        labels, speaker_takes = [[take.label for take in enrolled]], [("profile", enrolled)]
    has_spare_takes = any(
        max(Counter(speaker_labels).values(), default=0) > ENROLLED_TAKES
        for speaker_labels in labels
    )
    if isinstance(method, ClassicOptions):
        reject_unused_options(["run_together"], "is for the default method, which can split words")
        reject_unused_options(["built_in"], "is for the default method")
    if built_in:
        reject_unused_options(["distances", "report"], "needs enrolled takes. Leave out --built-in")
    plan = EvaluationPlan(
        ClassicMethod(method)
        if isinstance(method, ClassicOptions)
        else DefaultMethod(method, with_distances=not survey, is_built_in=built_in),
        _build_split(
            split_name, takes, folds, "first" if directory and has_spare_takes else "leave-one-out"
        ),
        _parse_keys(keys, {label for speaker_labels in labels for label in speaker_labels}),
        scene,
        _read_other_words(others, warn),
        corpus.find_recordings(chatter),
        numbers,
    )
    if report:
        _prepare_report(report)

    evaluations = [
        Evaluation(variant, warn) for variant in (plan.list_conditions() if survey else [plan])
    ]
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Testing", total=len(labels) * len(evaluations))
        for speaker_index, (name, own_takes) in enumerate(speaker_takes):
            for index, evaluation in enumerate(evaluations, speaker_index * len(evaluations)):
                for fraction in evaluation.add_speaker(name, own_takes):
                    progress.update(task, completed=index + fraction)
    if survey:
        scenes = {
            evaluation.plan.scene.description: compute_rates(evaluation)
            for evaluation in evaluations
        }
        lines: Iterable[str] = terminal.format_table(tables.build_scene_table(scenes))
        return click.echo(json.dumps({"scenes": scenes}) if as_json else "\n".join(lines).lstrip())

    (evaluation,) = evaluations
    metrics = Metrics(evaluation)
    by_speaker = tables.build_distance_tables(evaluation.key_outcomes) if distances else {}
    if as_json:
        extra_fields: dict[str, object] = (
            {} if directory or built_in else {"redo": tables.find_weak_keys(metrics)}
        )
        if distances:
            extra_fields["distances"] = {
                name: tables.to_json_fields(table) for name, table in by_speaker.items()
            }
        click.echo(json.dumps(vars(metrics) | extra_fields, allow_nan=False, default=vars))
    else:
        lines = chain(
            terminal.format_report(metrics, evaluation),
            *map(terminal.format_table, by_speaker.values()),
        )
        click.echo(
            "\n".join(lines)
            + ("" if directory or built_in else f"\n\n{_format_enrolment_advice(metrics, profile)}")
        )
    if report:
        from barkpad.harness.report import write_report

        page = write_report(report, metrics, evaluation)
        click.echo(f"Wrote {escape_control_characters(str(page))} and its CSV tables.", err=True)
    if min_accuracy is not None and metrics.accuracy < min_accuracy:
        raise BarkpadError(
            f"{metrics.accuracy:.2%} were right; --min-accuracy asks for {min_accuracy:.2%}."
        )


def _format_enrolment_advice(metrics: Metrics, profile: Path | None) -> str:
    if not (weak_keys := tables.find_weak_keys(metrics)):
        return "No key needs enrolling again."
    options = ["--profile", profile] * bool(profile) + ["--"] * any(k[0] == "-" for k in weak_keys)
    return (
        f"Enrol these keys again, worst first:\n  {format_command('enroll', *options, *weak_keys)}"
    )


def _read_takes(files: LabelledFiles, directory: Path, warn: WarningCallback) -> list[Take]:
    """Read one speaker's `files`. Raise InputError if they exceed a profile's limits."""
    takes, size_bytes = [], 0
    for take in read_labelled_files(files, directory, warn):
        takes.append(_cache_features(take))
        size_bytes += take.clip.samples.nbytes
        if len(files) > MAX_TAKES or size_bytes > MAX_PROFILE_BYTES:
            raise InputError(
                f"{escape_control_characters(str(directory))} has over {MAX_TAKES} takes or "
                f"{MAX_PROFILE_BYTES >> 20} MiB of audio for one speaker. Test fewer at a time."
            )
    return takes


def _cache_features(take: Take) -> Take:
    return dataclasses.replace(take, clip=CachedClip(take.clip.samples, take.clip.rate))


def _build_split(
    name: SplitName | None, takes: int | None, folds: int | None, default_name: SplitName
) -> Split:
    name = name or ("cross" if folds else "first" if takes else default_name)
    if name != "cross":
        reject_unused_options(["folds"], "needs `--split cross`")
    if name not in ("first", "classic"):
        reject_unused_options(["takes"], "needs `--split first` or `--split classic`")
    return Split(name, takes or ENROLLED_TAKES, folds or CROSS_FOLDS)


def _parse_keys(listed: str | None, labels: set[str]) -> frozenset[str] | None:
    if listed is None:
        return None
    keys: set[str] = set()
    for label in map(parse_label, listed.split(",")):
        if label not in labels and (ends := re.fullmatch(r"([0-9])-([0-9])", label)):
            first, last = sorted(map(int, ends.groups()))
            keys.update(map(str, range(first, last + 1)))
        else:
            keys.add(label)
    if unknown := sorted(keys - labels):
        raise InputError(f"There is no take of {', '.join(unknown)}. Leave it out of --keys.")
    return frozenset(keys)


def _read_other_words(path: Path | None, warn: WarningCallback) -> list[Take]:
    files = [("other word", file) for file in corpus.find_recordings(path)]
    return _read_takes(files, path if path.is_dir() else path.parent, warn) if path else []


def _parse_fraction(
    text: str | None, option: click.Parameter, context: click.Context
) -> float | None:
    """Parse "95", "95%" or "0.95" as 0.95. A number up to 1 without "%" is a fraction."""
    if text is None:
        return None
    number: float = NumberRange(0, 100).convert(text.removesuffix("%"), option, context)
    return round(number / 100, 12) if number > 1 or text.endswith("%") else number


def _prepare_report(directory: Path) -> None:
    """Check the report's dependencies and create `directory`, before the evaluation runs."""
    if not all(map(importlib.util.find_spec, ("jinja2", "matplotlib"))):
        raise BarkpadError(f"--report needs matplotlib and Jinja. {format_install_hint('plots')}")
    with translate_os_error(f"create the directory {directory}", "Choose another"):
        directory.mkdir(parents=True, exist_ok=True)
