"""`edgekit read` on handwriting that it never saw: its accuracy, and its time on one core.

It needs `hmbd-sample.zip`, `ahawp-sample.zip` and `lexicon-1000.txt` in `$EDGEKIT_DATA`.
"""

import io
import os
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from harness import announce, discard, everything, interleaved, verdict
from PIL import Image

from edgekit import Reader
from edgekit.cli.output import engines_hushed
from edgekit.data.samples import sample
from edgekit.data.words.composed import texts
from edgekit.runtime.progress import silent
from edgekit.words.scoring import score

DATA = Path(os.environ["EDGEKIT_DATA"])
LEXICON = (DATA / "lexicon-1000.txt").read_text("utf-8").split()
TIMED = 60


def written_apart(letters):
    """Each word of the lexicon that these letters can spell, as their images side by side."""
    images, random = defaultdict(list), np.random.default_rng(0)
    for each in letters:
        images[each.label].append(np.asarray(Image.open(io.BytesIO(each.image)).convert("L")))
    for word in (word for word in LEXICON if set(word) <= images.keys()):
        row = np.hstack([images[each][random.integers(len(images[each]))] for each in word[::-1]])
        Image.fromarray(row).save(file := io.BytesIO(), "PNG", compress_level=1)
        yield sample(word, file.getvalue(), word)


def accuracy(name, samples):
    scores = {}
    for method in ("auto", "components"):
        for title, lexicon in (("with the lexicon", LEXICON), ("without", None)):
            scores[method, title] = each = score(Reader(lexicon, method=method), samples, silent)
            figures = f"{each.word_accuracy:.1%} of words, CER {each.character_error_rate:.1%}"
            print(f"  {name}, {len(samples):,} images, {method}, {title}: {figures}")
    return scores["auto", "with the lexicon"], scores["auto", "without"]


def speed(name, samples):
    """The longer lexicon adds made-up words, whose pairs of letters are like real ones."""
    longer, made_up = dict.fromkeys(LEXICON), texts(np.random.default_rng(0))
    while len(longer) < 10 * len(LEXICON):
        longer[next(made_up).replace(" ", "")] = None
    files, readers = [each.image for each in samples[:TIMED]], [Reader(LEXICON), Reader(longer)]
    passes = {reader: lambda r=reader: discard(map(r.read, files)) for reader in readers}
    usual, longest = interleaved(passes, 3).values()
    verdict(f"{name}, from file to text", 1e3 * usual / TIMED, " ms", at_most=30)
    verdict("with ten times the words", longest / usual, "x", at_most=3)


announce()
apart, joined = list(written_apart(everything("hmbd-sample.zip"))), everything("ahawp-sample.zip")
with engines_hushed():
    if "speed" not in sys.argv:
        listed, free = accuracy("HMBD", apart)
        verdict("letters apart, with the lexicon", 100 * listed.word_accuracy, "%", at_least=95)
        verdict("their CER without it", 100 * free.character_error_rate, "%", at_most=7.8)
        listed, _ = accuracy("AHAWP", joined)
        verdict("joined words, with the lexicon", 100 * listed.word_accuracy, "%", at_least=70)
    if "accuracy" not in sys.argv:
        speed("HMBD", apart)
        speed("AHAWP", joined)
