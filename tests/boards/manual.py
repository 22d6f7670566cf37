"""The commands and programs of the manual's pages, and what a reader would have at hand."""

import re
import shutil

import numpy as np
from PIL import Image
from support import ROOT, class_folders, letter
from written import joined

PAGES = [
    path.relative_to(ROOT).as_posix()
    for pattern in ("README.md", "docs/*.md", "deploy/*/README.md", "edgekit/bundles/*/README.md")
    for path in sorted(ROOT.glob(pattern))
]
STORED = ROOT / "tests/stored/0.3.0"
TOWNS = ("تونس", "قابس", "صفاقس")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [re.sub(r"\s+#.*", "", line).strip() for line in lines if line.strip()]


def lay_out(folder):
    """Every file that a page names and doesn't make."""
    for name in ("my-images", "validation", "scans"):
        class_folders(folder / name)
    for name in ("letter.png", "a.png", "b.jpg"):
        Image.fromarray(255 - letter(size=96)).save(folder / name)
    rows = [[n % 2, *letter("بد"[n % 2], seed=n).T.ravel()] for n in range(20)]
    np.savetxt(folder / "pixels.csv", rows, "%d", ",")
    (folder / "labels.txt").write_text("ب\nد\nل\n")
    (folder / "towns.txt").write_text("\n".join(TOWNS))
    for town in TOWNS:
        (folder / "my-words" / town).mkdir(parents=True)
        joined(town).save(folder / "my-words" / town / "0.png")
    joined(TOWNS[0]).save(folder / "word.png")
    models = STORED.parent / "0.1.0/bundle/models"
    for name in ("model.onnx", "large.onnx", "model.tflite", "small.tflite"):
        shutil.copy(models / f"plain16.int8.{name.partition('.')[2]}", folder / name)
    for name in ("zero", "five", "before", "after"):
        shutil.copy(STORED / "results.json", folder / f"{name}.json")
