"""Build the files of edgekit/bundles/words. Its model card has the commands."""

import json
from pathlib import Path

import click

from edgekit.report.console import showing_progress
from edgekit.runtime.files import write_bytes
from edgekit.words.bigrams import count_pairs
from edgekit.words.joined import model_file

LISTED_WORDS = 50_000
OUT = click.option("--out", type=click.Path(path_type=Path), required=True)


@click.group()
def build():
    pass


@build.command()
@OUT
def bigrams(out):
    """Count letter pairs in wordfreq's commonest Arabic words, each word once."""
    import wordfreq

    counts = count_pairs(" ".join(wordfreq.top_n_list("ar", LISTED_WORDS)))
    rows = ",\n".join(map(json.dumps, counts.tolist()))
    credit = "From the wordfreq package, by Robyn Speer. CC BY-SA 4.0"
    write_bytes(
        out / "bigrams.json", f'{{"credit": "{credit}", "counts": [\n{rows}\n]}}\n'.encode()
    )


@build.command()
@OUT
@click.option("--rounds", default=64, help="Of 8,192 words each.")
def model(out, rounds):
    """Train the word model, and export it."""
    from edgekit.data.words.composed import scribes
    from edgekit.export.words import exported
    from edgekit.train.words import batches, train

    with showing_progress("words") as progress:
        scribe, held = scribes(progress)
        net = train(scribe, held, rounds, out / "checkpoint.pt", progress)
    calibration, validation = list(batches(scribe, 128, rounds)), list(batches(held, 1024, rounds))
    for backend, content, wrong in exported(net, calibration, validation):
        write_bytes(out / model_file(backend), content)
        print(f"{model_file(backend)}: {wrong:.1%} of validation letters wrong")


if __name__ == "__main__":
    build()
