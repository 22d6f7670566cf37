import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from edgekit.data.generated import LABELS, draw_letter

ROOT = Path(__file__).parent.parent
SHARED_DATA = ROOT.parent / "shared" / "data"
EDGEKIT = [sys.executable, "-m", "edgekit"]


def require(present, reason):
    """Skip for want of something outside the project. CI has it all, so there this fails."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def edgekit(*arguments, status=0, **options):
    done = subprocess.run(
        [*EDGEKIT, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def edgekit_json(*arguments, **options):
    return json.loads(edgekit(*arguments, "--json", **options).stdout)


def refusal(*arguments, status=1, **options):
    """The one line that a failing command ends with."""
    done = edgekit(*arguments, status=status, **options)
    errors = [line for line in done.stderr.splitlines() if line.startswith("edgekit: ")]
    assert len(errors) == 1, done.stderr
    assert done.stderr.endswith(errors[0] + "\n")
    assert "unexpected" not in errors[0]
    return errors[0]


def letter(label="ب", size=32, seed=5):
    return draw_letter(label, np.random.default_rng(seed), size)


def letters(count):
    labels = [LABELS[index % len(LABELS)] for index in range(count)]
    return np.stack([letter(label, seed=seed) for seed, label in enumerate(labels)]), labels


def large_page(width, height):
    image = Image.new("1", (width, height), 1)
    image.paste(Image.fromarray(letter(size=2000) < 128), (900, 900))
    return image


def encoded(image, form="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, form, **options)
    return file.getvalue()


def class_folders(root, labels=("ب", "د", "ل"), each=20, seed=0):
    """Dark letters on white paper, as a user would have them."""
    for label in labels:
        (root / label).mkdir(parents=True)
        for index in range(each):
            Image.fromarray(255 - letter(label, 64, seed + index)).save(
                root / label / f"{index}.png"
            )
    return root


def edit_json(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))
