import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgekit.cli import options, suggestions
from edgekit.cli.answering import answer_each
from edgekit.cli.output import engines_hushed, note
from edgekit.report.text import printable

if TYPE_CHECKING:
    from edgekit.runtime.engines import Backend
    from edgekit.words.reader import Method, Reader, Reading


@click.command()
@click.argument(
    "images", nargs=-1, required=True, metavar="IMAGE|DIR...", shell_complete=suggestions.files
)
@options.reader
@click.option(
    "--pictures", type=options.PATH, metavar="DIR", help="Draw each image's letters, boxed, here."
)
@options.backend
@options.threads
@options.json
def command(
    images: Sequence[str],
    lexicon: Path | None,
    text: Path | None,
    method: "Method | None",
    pictures: Path | None,
    backend: "Backend | None",
    threads: int | None,
    json: bool,
) -> None:
    """Read handwritten Arabic words.

    Each image is a word, a line of words, or a row of a form's boxes. - is stdin.

    \b
      edgekit read word.png
      edgekit read scans/ --lexicon towns.txt --json
      edgekit read word.png --pictures seen/
    """

    def answer(path: str, image: str | bytes) -> tuple[dict[str, object], str]:
        reading = reader.read(image)
        record = reading.record()
        if pictures:
            record["picture"] = str(_draw(path, image, reading, pictures))
        return record, f"{printable(reading.text)}\t{reading.confidence:.1%}"

    with engines_hushed():
        reader = open_reader(lexicon, text, method, backend, threads)
        sys.exit(answer_each(images, answer, json))


def open_reader(
    lexicon: Path | None,
    text: Path | None,
    method: "Method | None",
    backend: "Backend | None",
    threads: int | None,
) -> "Reader":
    from edgekit.words.reader import Reader

    reader = Reader(
        lexicon, text=text, method=method or "auto", backend=backend, threads=threads or 1
    )
    if reader.lexicon and reader.lexicon.note:
        note(reader.lexicon.note)
    return reader


def _draw(path: str, image: str | bytes, reading: "Reading", folder: Path) -> Path:
    """Under the image's name, with a number if that is taken."""
    from edgekit.runtime.files import numbered, write_bytes
    from edgekit.runtime.images import as_png
    from edgekit.words.picture import segmentation

    stem = "stdin" if path == "-" else Path(path).stem
    target = next(each for each in numbered(folder / f"{stem}.png") if not each.exists())
    write_bytes(target, as_png(segmentation(image, reading)))
    return target
