"""Composing words, and training the word model on them."""

from itertools import islice

import numpy as np
import pytest
import torch
from written import font_file

from edgekit.data.words.composed import Scribe, texts
from edgekit.data.words.glyphs import Form, typed
from edgekit.data.words.writing import forms_of
from edgekit.runtime.progress import silent
from edgekit.train import words


@pytest.fixture(scope="module")
def scribe():
    return Scribe([typed(font_file())], {})


def test_letters_join_as_arabic_does():
    assert list(forms_of("كلاب")) == [
        Form("ك", False, True),
        Form("لا", True, False),
        Form("ب", False, False),
    ]
    assert [form[1:] for form in forms_of("شيء")] == [(False, True), (True, False), (False, False)]


def test_each_symbol_has_its_columns_from_right_to_left(scribe):
    random, leftwards = np.random.default_rng(0), []
    for text in islice(texts(random), 200):
        pixels, spans = scribe.write(text, random)
        assert len(spans) == len(text)
        assert 0 <= np.min(spans) < np.max(spans) < pixels.shape[1]
        leftwards += (np.diff(np.mean(spans, axis=1)) < 0).tolist()
    assert np.mean(leftwards) > 0.98  # some are stacked


def test_a_resumed_training_equals_an_unbroken_one(scribe, tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(words, "ROUND_WORDS", 64)
    whole = words.train(scribe, scribe, 2, tmp_path / "whole.pt", silent)
    with pytest.raises(KeyboardInterrupt):
        words.train(scribe, scribe, 2, tmp_path / "cut.pt", stop)
    resumed = words.train(scribe, scribe, 2, tmp_path / "cut.pt", silent)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
