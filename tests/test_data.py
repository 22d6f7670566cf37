import functools
import http.server
import shutil
import threading
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import class_folders, edgekit_json, refusal

from edgekit.data.archives import Archive, git_blob_id, obtain
from edgekit.data.catalog import open_source
from edgekit.data.dataset import Split, choose_preprocessing, fold_of, prepare
from edgekit.data.published import HIJJA_LETTERS
from edgekit.data.samples import hold_out, sample
from edgekit.runtime.errors import DataError
from edgekit.runtime.files import sha256
from edgekit.runtime.preprocess import Preprocessing
from edgekit.runtime.progress import silent

CONTENT = bytes(range(256)) * 1000


@pytest.fixture
def server(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/set.zip").write_bytes(CONTENT)
    monkeypatch.setenv("EDGEKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_a_download_shows_progress_and_happens_once(server, tmp_path):
    archive, steps = Archive("set", "set.zip", f"{server}/set.zip", sha256(CONTENT)), []
    _, path = obtain([archive], lambda task, done, total, detail: steps.append(done / total))
    assert path.read_bytes() == CONTENT
    assert 0 < steps[0] < steps[-1] == 1
    (tmp_path / "site/set.zip").unlink()
    assert obtain([archive], silent)[1] == path


@pytest.mark.parametrize(
    ("file", "cause"), [("set.zip", "wrong content"), ("gone", "can't download")]
)
def test_a_failed_download_keeps_nothing_and_says_what_to_put_where(server, tmp_path, file, cause):
    with pytest.raises(DataError, match=f"{cause}.*{server}/{file}.*cache/set/set.zip"):
        obtain([Archive("set", "set.zip", f"{server}/{file}", sha256(b"other"))], silent)
    assert list((tmp_path / "cache/set").iterdir()) == []


def test_a_file_in_edgekit_data_is_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEKIT_DATA", str(tmp_path))
    (tmp_path / "set").mkdir()
    (tmp_path / "set/set.zip").write_bytes(b"hello\n")
    hello = "ce013625030ba8dba906f756967f9e9ca394464a"  # from `git hash-object`
    assert obtain([Archive("set", "set.zip", "", hello, git_blob_id)], silent)[1].exists()
    with pytest.raises(DataError, match="not the published file"):
        obtain([Archive("set", "set.zip", "", sha256(b"other"))], silent)


def test_ahcd_is_upright_and_keeps_its_split(shared_data):
    source = open_source("ahcd")
    assert (len(source.train), len(source.validation), len(source.test)) == (12096, 1344, 3360)
    assert source.split_id == open_source("ahcd").split_id == "16996b30ad29a2cf"
    alef = np.mean([s.image for s in source.test if s.label == "ا"], axis=0)
    assert alef.max(axis=1).sum() > 1.5 * alef.max(axis=0).sum()
    (blank,) = prepare(source, source.preprocessing).skipped
    assert "row 6050" in blank


def test_hijja_holds_out_a_fifth_of_each_letter(shared_data):
    source = open_source("hijja")
    counts = Counter(
        s.label for part in (source.train, source.validation, source.test) for s in part
    )
    assert (counts.total(), set(counts)) == (47434, set(HIJJA_LETTERS))
    assert 9501 <= len(source.test) <= 9511  # copies of a held-out image go with it
    assert not {s.digest for s in source.test} & {s.digest for s in source.train}
    assert "not its official split" in source.notes[0]


def test_hijja_without_hamza_has_the_same_split(shared_data):
    whole, letters = open_source("hijja"), open_source("hijja-28")
    assert (len(letters.labels), letters.split_id != whole.split_id) == (28, True)
    assert [s.digest for s in letters.test] == [s.digest for s in whole.test if s.label != "ء"]


@pytest.mark.slow
def test_hijjas_unpacked_folders_equal_its_zip(shared_data, tmp_path, monkeypatch):
    zipped = open_source("hijja")
    shutil.unpack_archive(shared_data / "hijja/Hijja2.zip", tmp_path / "hijja")
    monkeypatch.setenv("EDGEKIT_DATA", str(tmp_path))
    assert open_source("hijja").split_id == zipped.split_id
    (tmp_path / "hijja/Hijja2/1 alif/1.1/1.png").unlink()
    with pytest.raises(DataError, match="47,434 pictures"):
        open_source("hijja")


def test_hijjas_tables_keep_their_split_and_are_upright(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEKIT_DATA", str(tmp_path))
    (folder := tmp_path / "hijja/CSV").mkdir(parents=True)
    header, rest = ",".join(f"pixel{i}" for i in range(1024)), ",0" * 30 + ",9" * 32 + ",0" * 960
    for part, rows in (("train", 37_933), ("test", 9_501)):
        lines = (f"{row % 256},{row // 256}{rest}\n" for row in range(rows))
        (folder / f"X_{part}.csv").write_text(f"{header}\n{''.join(lines)}")
        labels = "".join(f"{row % 29 + 1}\n" for row in range(rows))
        (folder / f"y_{part}.csv").write_text(f"label\n{labels}")
    source = open_source("hijja")
    assert (len(source.train) + len(source.validation), len(source.test)) == (37_933, 9_501)
    assert [s.label for s in source.test[:29]] == list(HIJJA_LETTERS)
    assert source.test[0].image[1].tolist() == [9] * 32
    assert not source.notes


def test_ahcd_by_writer_keeps_each_block_in_one_part(shared_data):
    def writer(each):
        table, _, row = each.name.split()
        return int(row) // {"train": 224, "test": 56}[table]

    source = open_source("ahcd-writers")
    parts = [set(map(writer, part)) for part in (source.train, source.validation, source.test)]
    assert (list(map(len, parts)), len(set.union(*parts))) == ([42, 6, 12], 60)
    assert set(Counter(s.label for s in source.test).values()) == {120}


@given(st.lists(st.integers(0, 3), min_size=30, max_size=200), st.integers(2, 6))
def test_folds_hold_each_image_once_and_share_out_each_class(targets, folds):
    split = Split(np.arange(len(targets), dtype=np.uint8)[:, None], np.array(targets))
    pairs = [fold_of(split, fold, folds) for fold in range(folds)]
    assert sorted(row for _, held in pairs for row in held.pixels) == list(split.pixels)
    assert all(sorted([*kept.pixels, *held.pixels]) == list(split.pixels) for kept, held in pairs)
    counts = np.array([np.bincount(held.targets, minlength=4) for _, held in pairs])
    assert np.ptp(counts, axis=0).max() <= 1


@given(st.lists(st.tuples(st.binary(max_size=1), st.sampled_from("abc"))), st.randoms())
def test_holding_out_ignores_order_and_keeps_copies_together(items, random):
    samples = [sample("", image, label) for image, label in items]
    kept, held = hold_out(samples, 0.2)
    assert sorted(kept + held) == sorted(samples)
    assert not {s.digest for s in kept} & {s.digest for s in held}
    random.shuffle(samples)
    assert sorted(hold_out(samples, 0.2)[1]) == sorted(held)


def test_a_folder_and_its_zip_are_the_same_data(tmp_path):
    root = class_folders(tmp_path / "wrapper/mine")
    (root / ".DS_Store").touch()
    (root / "ب/Thumbs.db").touch()
    zipped = shutil.make_archive(tmp_path / "mine", "zip", tmp_path / "wrapper")
    source = open_source(str(root))
    assert (source.labels, len(source.test)) == (("ب", "د", "ل"), 12)
    assert open_source(zipped).split_id == source.split_id
    assert choose_preprocessing(source) == Preprocessing("ink", 32)


def test_given_splits_are_kept_and_copies_of_test_images_leave_training(tmp_path):
    class_folders(tmp_path / "Train", each=20)
    class_folders(tmp_path / "test", each=5, seed=18)
    source = open_source(str(tmp_path))
    assert (len(source.test), len(source.train) + len(source.validation)) == (15, 54)
    assert "also held out" in source.notes[0]


def test_photos_are_not_taken_for_writing(shared_data):
    source = open_source(str(shared_data / "sign-digits.zip"))
    assert (len(source.labels), choose_preprocessing(source)) == (10, Preprocessing("photo", 48, 3))


def test_shapes_that_differ_only_in_colour_keep_their_colour(tmp_path):
    for colour in ("red", "blue"):
        (tmp_path / colour).mkdir()
        for index in range(10):
            image = Image.new("RGB", (40, 40), "white")
            image.paste(colour, (index, 5, index + 10, 15))
            image.save(tmp_path / colour / f"{index}.png")
    assert choose_preprocessing(open_source(str(tmp_path))).channels == 3


def test_unusable_data_is_refused_with_the_cause(tmp_path):
    out = ("--out", tmp_path / "run")
    assert "no data at" in refusal("train", tmp_path / "nothing", *out)
    assert "no folders of images" in refusal("train", tmp_path, *out)
    assert "has 1" in refusal("train", class_folders(tmp_path / "one", labels="ب"), *out)
    assert not (tmp_path / "run").exists()


def test_eval_scores_the_test_split_or_all_of_a_new_folder(bundle, tmp_path):
    own = edgekit_json("eval", "generated", "--bundle", bundle)
    assert (own["split"], own["images"]) == ("test", 320)
    assert own["interval"][0] < own["accuracy"] <= own["interval"][1]
    root = class_folders(tmp_path / "new")
    (root / "ب/broken.png").write_bytes(b"junk")
    (root / "د").rename(root / "unknown")
    new = edgekit_json("eval", root, "--bundle", bundle)
    assert (new["split"], new["images"], len(new["unreadable"])) == ("all", 41, 1)
    assert 0.9 < new["accuracy"] <= 40 / 41
    assert "unknown" in new["notes"][0]


def test_eval_refuses_data_whose_split_has_changed(bundle, tmp_path):
    changed = class_folders(tmp_path / "generated")
    assert "may have seen" in refusal("eval", changed, "--bundle", bundle)
