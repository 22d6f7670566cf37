import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from edgekit.cli import options
from edgekit.cli.output import emit, engines_hushed, note
from edgekit.cli.training import expect_pytorch


@click.command()
@click.argument("runs", nargs=-1, required=True, type=options.PATH, metavar="RUN[/MODEL]...")
@options.out("BUNDLE", "The bundle folder to write.")
@click.option(
    "--variant",
    multiple=True,
    metavar="KIND",
    help="tflite-int8, tflite-fp32, tflite-fp16, onnx-int8 or onnx-fp32. Repeatable. "
    "By default, all.",
)
@click.option(
    "--recipe", type=options.PATH, metavar="FILE", help="Take each model's variants from a recipe."
)
@options.force
@options.json
def command(
    runs: Sequence[Path],
    out: Path,
    variant: Sequence[str],
    recipe: Path | None,
    force: bool,
    json: bool,
) -> None:
    """Export trained models to a bundle of ONNX and TFLite files.

    Each file is run in its engine and scored. One that has lost accuracy is repaired or left out.

    \b
      edgekit export runs/first runs/second --out my-bundle
    """
    from edgekit.report.console import showing_progress
    from edgekit.report.models import print_bundle
    from edgekit.runtime.records import encode
    from edgekit.runtime.writing import check_target
    from edgekit.train.recipe_files import read_recipe
    from edgekit.train.runs import trained_models

    expect_pytorch()
    listed = read_recipe(recipe).models if recipe else {}
    found = {model.folder.resolve(): model for run in runs for model in trained_models(run)}
    order = {name: index for index, name in enumerate(listed)}
    models = sorted(found.values(), key=lambda model: order.get(model.name, len(order)))
    kinds = {
        m.name: variant or (listed[m.name].variants if m.name in listed else None) for m in models
    }
    check_target(out, force)
    with engines_hushed(), showing_progress("export") as progress:
        from edgekit.export.exporter import export

        bundle = export(models, out, kinds, force, progress)
    if json:
        emit({"bundle": str(out)} | encode(bundle.manifest))
    else:
        print_bundle(bundle)
        note(f"Next: edgekit bench {shlex.quote(str(out))} --out results.json")
