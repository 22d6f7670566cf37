import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgekit.cli import options, suggestions
from edgekit.cli.output import emit, engines_hushed, note
from edgekit.runtime.errors import EdgekitError

if TYPE_CHECKING:
    from edgekit.runtime.preprocess import Kind


@click.command()
@click.argument("models", nargs=-1, required=True, type=options.PATH, metavar="MODEL...")
@click.option(
    "--data",
    required=True,
    metavar="DATA",
    shell_complete=suggestions.data,
    help="Labelled images that they never saw.",
)
@click.option(
    "--labels",
    type=options.PATH,
    metavar="FILE",
    help="A line for each output. By default, the data's classes in sorted order.",
)
@options.out("BUNDLE", "The bundle folder to write.")
@click.option("--mean", metavar="M[,M,M]", help="A value is (pixel / 255 - mean) / std.")
@click.option("--std", metavar="S[,S,S]", help="By default, both are found by trying the usual.")
@click.option(
    "--images",
    type=click.Choice(["photo", "ink", "letter"]),
    default="photo",
    help="photo, the default, only resizes. The others find writing.",
)
@options.number("--size", 8, 1024, "The side of the input, where a file leaves it open.")
@options.force
@options.json
def command(
    models: Sequence[Path],
    data: str,
    labels: Path | None,
    out: Path,
    mean: str | None,
    std: str | None,
    images: "Kind",
    size: int | None,
    force: bool,
    json: bool,
) -> None:
    """Put your own ONNX and TFLite classifiers into a bundle.

    Then they are benched, selected and deployed like edgekit's own.

    \b
      edgekit bundle small.tflite large.onnx --data validation/ --labels labels.txt --out mine
    """
    from edgekit.data.catalog import open_source
    from edgekit.foreign.bundling import bundle_models, read_labels
    from edgekit.foreign.conventions import Hints
    from edgekit.report.console import showing_progress
    from edgekit.report.models import print_bundle
    from edgekit.runtime.manifest import Feed
    from edgekit.runtime.records import encode
    from edgekit.runtime.writing import check_target

    try:
        means, stds = (tuple(map(float, (t or "").replace(",", " ").split())) for t in (mean, std))
        Feed(False, means or (0,), stds or (1,), False, "raw", False)
    except ValueError:
        raise EdgekitError("--mean and --std take one number or three, and no std is 0") from None
    check_target(out, force)
    names, hints = read_labels(labels) if labels else None, Hints(images, size, means, stds)
    with engines_hushed(), showing_progress("bundle") as progress:
        source = open_source(data, progress)
        bundle, notes = bundle_models(models, source, names, hints, out, progress)
    for line in notes:
        note(line)
    if json:
        emit({"bundle": str(out)} | encode(bundle.manifest))
    else:
        print_bundle(bundle)
        note(f"Next: edgekit bench {shlex.quote(str(out))} --out results.json")
