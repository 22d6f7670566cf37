"""A new user's installation: from the wheel, and from a git address, into an empty environment."""

import shlex
import shutil
import subprocess
import sys

import pytest
from support import ROOT, encoded, letter, require

pytestmark = pytest.mark.slow


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_answers_and_says_how_to_add_an_extra(tmp_path, source):
    run(sys.executable, "-m", "venv", tmp_path / "env")
    pip, edgekit = (tmp_path / "env/bin" / name for name in ("pip", "edgekit"))
    if source == "wheel":
        run(pip, "wheel", "--no-deps", ROOT, cwd=tmp_path)
        (wanted,) = tmp_path.glob("*.whl")
        assert wanted.stat().st_size <= 25e6
    else:
        require(shutil.which("git") and (ROOT / ".git").exists(), "this is no git checkout")
        wanted = f"git+{ROOT.as_uri()}"
    run(pip, "install", wanted)
    (tmp_path / "letter.png").write_bytes(encoded(letter()))
    assert "ب beh" in run(edgekit, "predict", "letter.png", cwd=tmp_path).stdout
    assert "runs a model" in run(edgekit, "doctor", cwd=tmp_path).stdout
    assert [*tmp_path.glob("env/lib/*/site-packages/edgekit/recipes/smoke.toml")]
    remedy = run(edgekit, "serve", status=1, cwd=tmp_path).stderr.partition("run pip ")[2]
    run(pip, *shlex.split(remedy))
    run(tmp_path / "env/bin/python", "-c", "import edgekit.serve.app", cwd=tmp_path)
