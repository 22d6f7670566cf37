from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from edgekit.cli import options, suggestions
from edgekit.cli.output import emit, engines_hushed, note
from edgekit.runtime.errors import EdgekitError

if TYPE_CHECKING:
    from edgekit.runtime.engines import Backend
    from edgekit.runtime.manifest import Precision
    from edgekit.select.evaluation import Evaluation
    from edgekit.words.reader import Method
    from edgekit.words.scoring import WordScores


@click.command()
@click.argument("data", shell_complete=suggestions.data)
@click.option(
    "--split",
    type=click.Choice(["test", "validation", "all"]),
    help="By default the test split, or all of a folder that is new to the bundle.",
)
@options.number(
    "--noise-images",
    0,
    100_000,
    "Images to add noise to, 300 times each. By default 3 to 20, by the size of the data.",
)
@options.flag("--classes", "Show each class's scores, and what it is mistaken for.")
@options.predictor
@options.reader
@options.json
def command(
    data: str,
    split: Literal["test", "validation", "all"] | None,
    noise_images: int | None,
    classes: bool,
    bundle: str | None,
    plan: str | None,
    backend: "Backend | None",
    precision: "Precision | None",
    threads: int | None,
    lexicon: Path | None,
    text: Path | None,
    method: "Method | None",
    json: bool,
) -> None:
    """Score a plan on labelled images.

    DATA is a folder of class folders, a CSV, a zip of either, or a name such as hijja. The bundle
    for the data ahcd is ahcd, unless you name another. Images that are labelled with Arabic words,
    and ifnenit, are scored as `edgekit read` reads them.

    \b
      edgekit eval ahcd --plan ensemble-4
      edgekit eval my-images/ --bundle my-bundle/
      edgekit eval my-words/ --lexicon towns.txt
    """
    from edgekit.cli.read import open_reader
    from edgekit.data.catalog import open_source
    from edgekit.data.words import ifnenit
    from edgekit.report.console import showing_progress
    from edgekit.runtime.bundle import Bundle, usual_bundle
    from edgekit.runtime.predictor import Predictor
    from edgekit.select.evaluation import evaluate
    from edgekit.words.scoring import are_words, score

    for_words, for_classes = lexicon or text or method, bundle or plan or precision or classes
    if for_words and for_classes:
        raise EdgekitError("words are read by the embedded models: leave out the bundle's options")
    opened = Bundle.open(named := usual_bundle(plan, data) if bundle is None else bundle)
    opened.plan(plan)  # a mistyped one is told before the data is read
    with engines_hushed(), showing_progress("eval") as progress:
        if not (words := ifnenit.words(ifnenit.truth_files(data), progress)):
            source = open_source(data, progress)
            is_known = for_classes or {*source.labels} <= {*opened.manifest.labels}
            if for_words or (not is_known and are_words(source.labels)):
                parts = {"test": [source.test], "validation": [source.validation]}
                words = [each for part in parts.get(split or "", source.parts) for each in part]
        if words:
            scores = score(open_reader(lexicon, text, method, backend, threads), words, progress)
        else:
            predictor = Predictor.load(named, plan, threads, backend=backend, precision=precision)
            evaluation = evaluate(predictor, source, split, noise_images, progress)
    if words:
        _tell_words(scores, data, json)
    else:
        _tell_classes(evaluation, plan or opened.default_plan, classes, json)


def _tell_classes(evaluation: "Evaluation", plan: str, classes: bool, json: bool) -> None:
    from edgekit.report.evaluation import print_evaluation
    from edgekit.runtime.records import encode

    for line in evaluation.notes:
        note(line)
    _tell_unreadable(evaluation.unreadable)
    if json:
        emit({"plan": plan} | encode(evaluation))
    else:
        print_evaluation(evaluation, plan, classes)


def _tell_words(scores: "WordScores", data: str, json: bool) -> None:
    from edgekit.report.words import print_word_scores
    from edgekit.runtime.records import encode

    _tell_unreadable(scores.unreadable)
    if scores.unlisted:
        note(f"images whose words the lexicon lacks count as mistakes: {scores.unlisted}")
    emit(encode(scores)) if json else print_word_scores(scores, data)


def _tell_unreadable(images: tuple[str, ...]) -> None:
    if images:
        note(f"images that can't be read count as mistakes: {len(images)}, as {images[0]}")
