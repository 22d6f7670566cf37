import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from edgekit.cli import options, suggestions
from edgekit.cli.answering import answer_each
from edgekit.cli.output import engines_hushed
from edgekit.report.text import label

if TYPE_CHECKING:
    from edgekit.runtime.engines import Backend
    from edgekit.runtime.manifest import Precision


@click.command()
@click.argument(
    "images", nargs=-1, required=True, metavar="IMAGE|DIR...", shell_complete=suggestions.files
)
@options.number("--top", 1, 10_000, "Also give this many of the likeliest labels.")
@options.predictor
@options.json
def command(
    images: Sequence[str],
    top: int | None,
    bundle: str | None,
    plan: str | None,
    backend: "Backend | None",
    precision: "Precision | None",
    threads: int | None,
    json: bool,
) -> None:
    """Answer images.

    A file that can't be answered gets an error line, and the rest go on. - is stdin.

    \b
      edgekit predict letter.png
      edgekit predict scans/ --top 3 --json
      edgekit predict scans/ --bundle ahcd --plan ensemble-4
    """
    from edgekit.runtime.predictor import Predictor

    def answer(path: str, image: str | bytes) -> tuple[dict[str, object], str]:
        found = predictor.predict(image, top or 0)
        guesses = found.top or [(found.label, found.confidence)]
        cells = [f"{label(name)}\t{chance:.1%}" for name, chance in guesses]
        return found.record(), "\t".join(cells + ["unsure"] * found.unsure)

    with engines_hushed():
        predictor = Predictor.load(bundle, plan, threads, backend=backend, precision=precision)
        sys.exit(answer_each(images, answer, json))
