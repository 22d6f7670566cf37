"""The whole path on real ARM systems and wheels, under QEMU. No time here is a board's."""

import json
import shutil
import subprocess

import emulator
import pytest
from support import ROOT, edgekit, edgekit_json, refusal, require
from written import in_boxes, joined

SYSTEM_NUMPY = ("python3-numpy", "python3-pil")
slow = pytest.mark.slow
PROBE_EVERY_FILE = """import edgekit, edgekit.runtime.probes as probes, sys
for name, model in edgekit.Predictor.load().bundle.manifest.models.items():
    for v in (v for v in model.variants if v.backend in sys.argv):
        predictor = edgekit.Predictor.load(None, name, backend=v.backend, precision=v.precision)
        print(probes.probe_mismatch(predictor))"""


@pytest.fixture(scope="session")
def roots(tmp_path_factory):
    require(not emulator.missing_programs(), f"not installed: {emulator.missing_programs()}")
    made = {}

    def root(*system):
        if system not in made:
            made[system] = emulator.make_root(tmp_path_factory.mktemp("pi") / "root", *system)
        shutil.rmtree(made[system] / "home/pi")
        (made[system] / "home/pi").mkdir()
        return made[system]

    yield root
    for path in made.values():
        shutil.rmtree(path)


@pytest.mark.parametrize(
    ("architecture", "suite", "cpu"),
    [
        ("arm64", "bookworm", "cortex-a72"),
        pytest.param("arm64", "bookworm", "cortex-a53", marks=slow),
        pytest.param("arm64", "bookworm", "cortex-a76", marks=slow),
        pytest.param("arm64", "trixie", "cortex-a76", marks=slow),
        pytest.param("armhf", "bookworm", "cortex-a72", marks=slow),
    ],
)
def test_provision_bench_deploy_predict_and_roll_back(sshd, roots, architecture, suite, cpu):
    root = roots(architecture, suite, SYSTEM_NUMPY if architecture == "armhf" else ())
    sshd.login(emulator.login_script(root, architecture, cpu))
    rows = ("--plan", "plain16", "--precision", "int8", "--batch", 2)
    results = edgekit_json("bench", *rows, *sshd.options)
    device = results["device"]
    assert (device["name"], device["emulated"]) == (f"emulated {cpu.title()}", True)
    assert "deadbeef" not in json.dumps(results)
    backends = ["tflite"] if architecture == "armhf" else ["onnx", "tflite"]
    assert [(r["backend"], r["probes_match"]) for r in results["rows"]] == [
        (b, True) for b in backends
    ]

    first = edgekit_json("deploy", "ahcd", *sshd.options)["release"]
    edgekit("deploy", "ahcd", "--plan", "ensemble-4", *sshd.options)
    predict = (".edgekit/current/bin/edgekit", "predict", ".edgekit/current/bundle/probes/1.png")
    assert "\tب beh\t" in sshd.run(*predict).stdout
    assert edgekit_json("rollback", *sshd.options)["release"] == first
    assert "\tب beh\t" in sshd.run(*predict).stdout
    done = sshd.run(".edgekit/current/bin/python", "-c", PROBE_EVERY_FILE, *backends)
    assert (done.returncode, set(done.stdout.splitlines())) == (0, {"None"}), done.stderr


@slow
@pytest.mark.parametrize(
    ("suite", "remedy"),
    [("bookworm", "apt install python3-numpy python3-pil"), ("trixie", "64-bit")],
)
def test_a_32_bit_board_that_cannot_run_is_refused_before_any_upload(sshd, roots, suite, remedy):
    root = roots("armhf", suite, ())
    sshd.login(emulator.login_script(root, "armhf", "cortex-a53"))
    assert remedy in refusal("deploy", "ahcd", *sshd.options)
    assert list((root / "home/pi").iterdir()) == []


@slow
@pytest.mark.parametrize("architecture", ["arm64", "armhf"])
def test_a_board_reads_a_word(sshd, roots, architecture):
    root = roots(architecture, "bookworm", SYSTEM_NUMPY if architecture == "armhf" else ())
    sshd.login(emulator.login_script(root, architecture, "cortex-a53"))
    edgekit("deploy", "letters", *sshd.options)
    joined("مدرسة").save(root / "home/pi/joined.png")
    in_boxes("محمد", ruled=True).save(root / "home/pi/boxes.png")
    done = sshd.run(".edgekit/current/bin/edgekit", "read", "joined.png", "boxes.png")
    assert done.stdout.split()[1::3] == ["مدرسة", "محمد"], done.stderr


@slow
def test_a_release_imports_beside_system_packages_built_on_the_systems_numpy(sshd, roots):
    root = roots("arm64", "bookworm", ("python3-bottleneck",))  # as picamera2's parts are built
    sshd.login(emulator.login_script(root, "arm64", "cortex-a72"))
    edgekit("deploy", "ahcd", *sshd.options)
    code = """import edgekit, numpy, bottleneck, PIL.Image
picture = numpy.array(PIL.Image.open(".edgekit/current/bundle/probes/1.png"))
print(edgekit.Predictor.load().predict(picture).label, bottleneck.nanmax(picture * 1.0))"""
    done = sshd.run(".edgekit/current/bin/python", "-c", code)
    assert done.stdout == "ب 255.0\n", done.stderr


@slow
@pytest.mark.parametrize("architecture", ["arm64", "armhf"])
def test_installing_on_the_board_itself(sshd, roots, architecture):
    root = roots(architecture, "bookworm", SYSTEM_NUMPY if architecture == "armhf" else ())
    sshd.login(emulator.login_script(root, architecture, "cortex-a72"))
    tracked = subprocess.run(["git", "ls-files"], cwd=ROOT, capture_output=True, text=True).stdout
    for file in tracked.splitlines():
        (root / "home/pi/edgekit" / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, root / "home/pi/edgekit" / file)
    for file in ("etc/resolv.conf", "etc/hosts", "etc/ssl/certs/ca-certificates.crt"):
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(f"/{file}", root / file)  # this board has the host's way to the internet
    done = sshd.run("sh", "edgekit/deploy/raspberrypi/install.sh")
    assert done.returncode == 0, done.stderr
    rows = ("--plan", "plain16", "--backend", "tflite", "--precision", "int8", "--batch", "2")
    done = sshd.run("edgekit-env/bin/edgekit", "bench", *rows)
    assert "say nothing about a real board" in done.stdout, done.stderr
    assert done.returncode == 0
