from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgekit.cli import options, suggestions
from edgekit.cli.output import emit, note
from edgekit.runtime.errors import EdgekitError

if TYPE_CHECKING:
    from edgekit.runtime.preprocess import Kind


@click.command()
@click.argument("data", shell_complete=suggestions.data)
@options.out("FILE.png", "Where the contact sheet goes. By default, edgekit's cache.", False)
@options.force
@options.preparation
@click.option("--save", type=options.PATH, metavar="DIR", help="Copy it to new class folders.")
@options.flag("--transpose", "In that copy, swap rows and columns.")
@options.flag("--invert", "In that copy, swap dark and light.")
@options.json
def command(
    data: str,
    out: Path | None,
    force: bool,
    images: "Kind | None",
    size: int | None,
    save: Path | None,
    transpose: bool,
    invert: bool,
    json: bool,
) -> None:
    """Look at data before training on it.

    It gives counts, problems and a contact sheet. DATA is a folder of class folders, a CSV, a zip
    of either, or a name such as ahcd.

    \b
      edgekit data my-images/ --out sheet.png
      edgekit data pixels.csv --transpose --save upright/
      edgekit data generated --save my-images/
    """
    import tempfile

    from edgekit.data.catalog import open_source
    from edgekit.data.dataset import choose_preprocessing
    from edgekit.data.survey import save_copy, survey
    from edgekit.report.console import showing_progress
    from edgekit.report.data import contact_sheet, print_survey
    from edgekit.runtime.files import cache_folder, usual_cache, write_bytes
    from edgekit.runtime.records import encode

    if (transpose or invert) and not save:
        raise EdgekitError("your data is never changed: add --save DIR, for a corrected copy")
    if out:
        options.check_out_file(out, force)
    with showing_progress("data") as progress:
        source = open_source(data, progress)
        if save:
            count = save_copy(source, save, transpose, invert, progress)
            note(f"saved {count:,} images in {save}")
            source = open_source(str(save.absolute()), progress)
        found, examples = survey(source, choose_preprocessing(source, images, size), progress)
    if not out and cache_folder() != usual_cache():
        out = Path(tempfile.mkdtemp(prefix="edgekit-"), "sheet.png")
    out = out or cache_folder() / "sheets" / f"{source.split_id}.png"
    write_bytes(out, contact_sheet(found, examples))
    if json:
        emit(encode(found) | {"sheet": str(out)})
    else:
        print_survey(found)
        note(f"Contact sheet: {out}")
