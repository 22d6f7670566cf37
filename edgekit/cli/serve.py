import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgekit.cli import options
from edgekit.cli.output import engines_hushed, note

if TYPE_CHECKING:
    from edgekit.runtime.engines import Backend
    from edgekit.runtime.manifest import Precision


@click.command()
@options.number("--port", 0, 65535, "0 takes a free one.", default=8000, show_default=True)
@click.option(
    "--listen",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="Any other than loopback needs a token.",
)
@click.option(
    "--token-file", type=options.PATH, metavar="FILE", help="Or set the variable EDGEKIT_TOKEN."
)
@options.predictor
def command(
    port: int,
    listen: str,
    token_file: Path | None,
    bundle: str | None,
    plan: str | None,
    backend: "Backend | None",
    precision: "Precision | None",
    threads: int | None,
) -> None:
    """Answer images over HTTP, and offer a page to draw on.

    \b
      edgekit serve
      curl --data-binary @letter.png localhost:8000/predict
    """
    from edgekit.report.text import tunnel
    from edgekit.runtime.predictor import Predictor
    from edgekit.serve import access, app

    token = os.environ.get("EDGEKIT_TOKEN") or None
    if token_file:
        token = token_file.read_text("utf-8-sig", "replace").strip()
    access.check_listening(listen, token)
    with app.listen(listen, port) as listening, engines_hushed():
        predictor = Predictor.load(bundle, plan, threads, backend=backend, precision=precision)
        plan, port = plan or predictor.bundle.default_plan, listening.getsockname()[1]
        where = f"[{listen}]" if ":" in listen else listen
        note(f"Serving {predictor.bundle.folder.name}, plan {plan}, at http://{where}:{port}/")
        if access.is_loopback(listen):
            note(f"From another computer: {tunnel(port, 'USER@THIS-MACHINE')}")
        app.run(app.make_app(predictor, plan, token), listening)
