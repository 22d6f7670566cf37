"""The architecture page's three additions, made in a copy of the package."""

import os
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from support import ROOT, class_folders, edgekit, edgekit_json


@pytest.fixture(scope="module")
def there(tmp_path_factory):
    home = tmp_path_factory.mktemp("extended")
    shutil.copytree(ROOT / "edgekit", home / "code/edgekit")
    page = (ROOT / "docs/architecture.md").read_text()
    additions = re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.DOTALL)
    assert len(additions) == 3
    for file, code in additions:
        with (home / "code" / file).open("a") as source:
            source.write(code)
    class_folders(home / "scans")
    return {"cwd": home, "env": os.environ | {"HOME": str(home), "PYTHONPATH": str(home / "code")}}


def test_a_new_model_trains_on_a_new_data_set(there):
    trained = edgekit_json("train", "scans", "--model", "patches", "--out", "run", **there)
    assert trained["models"][0]["accuracy"] > 0.9


def test_a_new_engine_is_bundled_benched_and_chosen(there):
    folders = sorted((there["cwd"] / "scans").iterdir())
    means = np.stack(
        [np.mean([Image.open(f).resize((32, 32)) for f in d.iterdir()], axis=0) for d in folders]
    ).reshape(3, -1)
    ink = (255 - means) / np.linalg.norm(255 - means, axis=1, keepdims=True)
    np.save(there["cwd"] / "means.npy", (ink.mean(axis=1, keepdims=True) - ink).T.astype("f4"))
    edgekit("bundle", "means.npy", "--data", "scans", "--out", "all", **there)
    benched = edgekit_json("bench", "all", "--backend=npy", "--plan=means", "--out=r.json", **there)
    assert [row["backend"] for row in benched["rows"]] == ["npy"]
    edgekit("select", "all", "--results", "r.json", "--estimate", "--out", "one", **there)
    assert edgekit_json("eval", "scans", "--bundle", "one", **there)["accuracy"] > 0.6
