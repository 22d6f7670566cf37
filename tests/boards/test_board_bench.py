import copy
import json
import os
from dataclasses import replace

import numpy as np
import onnx
import pytest
from sshd import PLAIN_LOGIN
from support import edgekit, edgekit_json, edit_json

from edgekit.measure.device import describe, identify
from edgekit.measure.health import Sensors, energy_mj, verdict
from edgekit.measure.results import Reading, read_results
from edgekit.remote.facts import Facts
from edgekit.remote.transport import RemoteError
from edgekit.remote.wheels import requirements

ONE_ROW = ("--plan", "plain16", "--backend", "tflite", "--precision", "int8")
RAILS = """ 3V3_SYS_A current(1)=0.10000000A
 VDD_CORE_A current(7)=2.00000000A
 VDD_CORE_V volt(15)=0.90000000V
 3V3_SYS_V volt(9)=3.30000000V
 EXT5V_V volt(24)=5.10000000V"""
PI = Facts(
    "linux", "aarch64", 64, 4, "3.11.2", "/usr/bin/python3", "2.36", {}, "/x", True, 10**9, {}
)


def vcgencmd(folder, throttled, rails="echo 'error=1 error_msg=\"Command not registered\"'"):
    """A mock, which prints what the firmware's tool is documented to."""
    (folder / "vcgencmd").write_text(
        f"""#!/bin/sh
        case $1 in
        get_throttled) {throttled};;
        measure_temp) echo "temp=39.5'C";;
        measure_clock) echo 'frequency(48)=1500000000';;
        pmic_read_adc) {rails};;
        esac"""
    )
    (folder / "vcgencmd").chmod(0o755)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("throttled=0x0", "clean"),
        ("throttled=0x50000", "clean"),
        ("throttled=0x50005", "throttled"),
        ("throttled=0x8", "throttled"),
        ("VCHI initialization failed", "unknown"),
    ],
)
def test_only_flags_for_now_count_and_an_error_is_unknown(tmp_path, monkeypatch, reply, expected):
    vcgencmd(tmp_path, f"echo {reply}")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    reading = Sensors(tmp_path).read()
    assert verdict([reading]) == expected
    assert (reading.temperature_c, reading.clock_mhz, reading.power_w) == (39.5, 1500, None)


def test_the_kernels_alarm_can_show_throttling_but_not_its_absence(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    (monitor := tmp_path / "sys/class/hwmon/hwmon1").mkdir(parents=True)
    (monitor / "name").write_text("rpi_volt\n")
    for alarm, expected in (("0", "unknown"), ("1", "throttled")):
        (monitor / "in0_lcrit_alarm").write_text(alarm)
        assert verdict([Sensors(tmp_path).read()]) == expected


def test_energy_pairs_rails_by_name_and_subtracts_idle(tmp_path, monkeypatch):
    vcgencmd(tmp_path, "true", f"echo '{RAILS}'")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert Sensors(tmp_path).read().power_w == pytest.approx(1.8 + 0.33)
    readings = [Reading(at, power_w=watts) for at, watts in ((0, 9), (2, 4), (3, 6))]
    assert energy_mj(readings, [(1, 3)], idle_w=2, image_ms=0.5) == 1.5


def test_a_board_is_named_without_its_serial_number(tmp_path):
    (tmp_path / "proc/device-tree").mkdir(parents=True)
    (tmp_path / "proc/device-tree/model").write_text("Raspberry Pi 5 Model B Rev 1.0\0")
    (tmp_path / "proc/cpuinfo").write_text("CPU part\t: 0xd0b\nSerial\t\t: 1234abcd\n")
    assert describe(tmp_path).name == "Raspberry Pi 5 Model B"
    assert "1234abcd" not in repr(describe(tmp_path))
    texts = {
        "proc/device-tree/model": "Raspberry Pi 4",
        "sys/devices/system/cpu/modalias": "cpu:type:x86,",
    }
    assert identify(texts, "aarch64") == ("emulated aarch64", True)


def test_each_system_gets_its_own_packages():
    assert {"onnxruntime", "ai-edge-litert", "pillow"} <= requirements(PI).keys()
    assert requirements(PI)["numpy"].endswith("<2")
    assert "<2" not in requirements(replace(PI, python="3.13.5"))["numpy"]
    on_64_bit_kernel = replace(PI, bits=32, packages={"numpy": "1.24.2", "pillow": "9.4.0"})
    on_64_bit_kernel.check_supported()
    assert on_64_bit_kernel.platforms[0] == "manylinux_2_36_armv7l"
    assert requirements(on_64_bit_kernel).keys() == {
        "tflite-runtime",
        "rich",
        "pooch",
        "click",
        "packaging",
    }
    assert "pytest" in requirements(PI, ["dev"])


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        ({"bits": 32}, "apt install python3-numpy python3-pil"),
        ({"bits": 32, "python": "3.13.5"}, "flash the 64-bit"),
        ({"bits": 32, "machine": "armv6l"}, "use a Pi 3"),
        ({"glibc": None}, "glibc"),
        ({"writable": False}, "--dir"),
    ],
)
def test_a_board_that_cannot_work_is_told_the_remedy(change, remedy):
    with pytest.raises(RemoteError, match=remedy):
        replace(PI, **change).check_supported()


def test_a_throttled_row_is_measured_again_and_a_pi_5_reports_energy(board):
    flag = board.sshd.folder / "was-hot"
    hot_once = (
        f"if pgrep -f 'edgekit[.]measure.worker' >/dev/null && mkdir {flag} 2>/dev/null; "
        "then echo throttled=0x4; else echo throttled=0x40000; fi"
    )
    vcgencmd(board.sshd.folder / "bin", hot_once, f"echo '{RAILS}'")
    (row,) = edgekit_json("bench", board.bundle, *ONE_ROW, *board.options)["rows"]
    assert (flag.exists(), row["health"], row["energy_mj"]) == (True, "clean", 0)
    assert row["readings"][0]["clock_mhz"] == 1500


def test_a_row_that_stays_throttled_is_marked_and_doctor_has_the_remedy(board):
    vcgencmd(board.sshd.folder / "bin", "echo throttled=0x50005")
    assert "! Throttled" in edgekit("bench", board.bundle, *ONE_ROW, *board.options).stdout
    found = {f["topic"]: f for f in edgekit_json("doctor", *board.options, status=1)["findings"]}
    assert (found["onnx"]["state"], found["tflite"]["state"]) == ("ok", "ok")
    assert "power supply" in found["throttling"]["remedy"]


def test_doctor_finds_an_engine_that_imports_but_cannot_run(tmp_path):
    (tmp_path / "onnxruntime.py").write_text(
        "import os\ndef SessionOptions(): os.kill(os.getpid(), 4)"
    )
    report = edgekit_json("doctor", status=1, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    found = {finding["topic"]: finding for finding in report["findings"]}
    assert (found["onnx"]["state"], found["tflite"]["state"]) == ("fault", "ok")
    assert "signal 4" in found["onnx"]["detail"]


def test_data_and_a_thread_sweep_travel_and_each_host_gets_a_file(board, tmp_path):
    board.sshd.login(f"echo hello; {PLAIN_LOGIN}")
    arguments = (*ONE_ROW, "--data", "generated", "--threads", "1,2", "--out", tmp_path / "r.json")
    edgekit("bench", board.bundle, *arguments, *board.options, "--host", "pi.local")
    here = edgekit_json("eval", "generated", "--bundle", board.bundle, *ONE_ROW)["accuracy"]
    for host in ("board", "pi.local"):
        results = read_results(tmp_path / f"r.{host}.json")
        assert results.device.host == host
        assert [(r.threads, r.accuracy.value) for r in results.rows] == [(1, here), (2, here)]
    assert board.current == board.first


def test_an_onnx_file_travels_with_its_weights_file(board, tmp_path):
    model = onnx.load(board.bundle / "models/plain16.fp32.onnx")
    onnx.save(model, tmp_path / "my net.onnx", save_as_external_data=True, location="w.bin")
    done = edgekit("bench", tmp_path / "my net.onnx", "--json", *board.options)
    (row,) = json.loads(done.stdout)["rows"]
    assert (row["name"], row["precision"]) == ("my net.onnx", "fp32")
    assert np.isfinite(row["image_ms"]["p50"])


def test_select_measures_on_the_board_and_deploy_takes_its_plan(board, tmp_path):
    results, out = tmp_path / "r.json", tmp_path / "chosen"
    edgekit("bench", board.bundle, *ONE_ROW, "--out", results, *board.options)
    budget = ("--max-memory", "1GB", "--out", out)
    chosen = edgekit_json("select", board.bundle, "--results", results, *budget, *board.options)
    assert (chosen["plan"]["chosen_for"]["host"], board.sshd.logins) == ("board", 2)
    assert chosen["measured"]["peak_mb"] < 1000

    def also_for_another_board(manifest):
        own = manifest["plans"]["own"] = copy.deepcopy(manifest["plans"]["default"])
        manifest["plans"]["default"]["chosen_for"] = own["chosen_for"] | {"device": "Another"}

    edit_json(out / "manifest.json", also_for_another_board)
    assert edgekit_json("deploy", out, *board.options)["plan"] == "own"
    misfit = edgekit("deploy", out, "--plan", "default", "--dry-run", *board.options)
    assert "was chosen on Another" in misfit.stderr
