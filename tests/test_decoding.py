"""The search, the lexicon and the bigrams, with no image."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgekit import EdgekitError
from edgekit.words import lexicon as lexicons
from edgekit.words.alphabet import NOTHING, SYMBOLS, indices, spelt
from edgekit.words.bigrams import bigram_grammar, count_pairs, embedded_counts
from edgekit.words.decoding import collapsed, decode
from edgekit.words.lexicon import Lexicon
from edgekit.words.scoring import distance


def steps(*shown):
    """Each is a symbol, `_` for nothing, or a dict of their chances."""
    chances = np.zeros((len(shown), NOTHING + 1), np.float32)
    for row, step in zip(chances, shown, strict=True):
        for symbol, chance in (step if isinstance(step, dict) else {step: 1}).items():
            row[f"{SYMBOLS}_".index(symbol)] = chance
    return chances


def text_of(chances, grammar):
    return "".join(SYMBOLS[each] for each in decode(chances, grammar, 256).symbols)


@given(st.integers(0, 1000))
def test_the_search_finds_the_best_of_all_paths(seed):
    words, outcomes = ["بب", "بت", "ت", "تبت"], [*indices("بت").tolist(), NOTHING]
    chances = np.zeros((5, NOTHING + 1), np.float32)
    chances[:, outcomes] = np.random.default_rng(seed).dirichlet([1] * 3, 5) + 0.01
    paths = [
        (np.log(chances[range(5), path]).sum(), "".join(SYMBOLS[s] for s in collapsed(path)[0]))
        for path in map(list, itertools.product(outcomes, repeat=5))
    ]
    score, text = max(pair for pair in paths if pair[1] in words)
    grammar = Lexicon(words).grammar
    assert text_of(chances, grammar) == text
    assert decode(chances, grammar, 256).score == pytest.approx(score, abs=0.01)


def test_a_letter_that_holds_counts_once_and_a_doubled_one_twice():
    grammar = bigram_grammar(embedded_counts())
    assert text_of(steps(*"االلل_له_"), grammar) == "الله"


def test_bigrams_settle_a_doubtful_letter_as_their_text_would():
    chances = steps("ب", {"د": 0.5, "ر": 0.5}, "ك")
    for word in ("بدك", "برك"):
        assert text_of(chances, bigram_grammar(count_pairs(f"{word} " * 100))) == word


def test_a_lexicon_mends_a_missed_an_added_and_a_wrong_letter():
    grammar = Lexicon(["مدرسة", "مكتبة", "جامعة"]).grammar
    for seen in ("م_د_س_ة_", "م_د_ر_ا_س_ة", "م_ذ_ر_س_ة"):
        assert text_of(steps(*seen), grammar) == "مدرسة"


def test_a_lexicon_tells_apart_spellings_that_it_also_lets_stand_in():
    both, one = Lexicon(["على", "علي"]), Lexicon(["على", "علم"])
    assert text_of(both.lenient(steps(*"علي")), both.grammar) == "علي"
    assert text_of(both.lenient(steps(*"على")), both.grammar) == "على"
    assert text_of(one.lenient(steps("ع", "ل", {"ي": 0.8, "م": 0.2})), one.grammar) == "على"


def test_text_is_spelt_in_plain_letters():
    assert spelt("\u200fﺍﻟﺴَّـــﻼم علیکم") == "السلام عليكم"
    assert spelt("ا\u0654حمد") == "أحمد"


def test_a_lexicon_names_what_it_leaves_out_and_has_a_limit(monkeypatch):
    lexicon = Lexicon(["Town", '"سيدي بوزيد",', "", "حي 20"])
    assert lexicon.entries == {"سيديبوزيد": "سيدي بوزيد"}
    assert lexicon.note.endswith("Town, حي 20")
    with pytest.raises(EdgekitError, match="no line of Arabic letters"):
        Lexicon(["Town"])
    monkeypatch.setattr(lexicons, "MAX_ENTRIES", 5)
    with pytest.raises(EdgekitError, match="over 5 entries"):
        Lexicon(itertools.repeat("باب"))


@pytest.mark.parametrize(
    ("read", "true", "edits"),
    [("kitten", "sitting", 3), ("", "abc", 3), ("ab", "ba", 2), ("a", "a", 0)],
)
def test_edit_distance(read, true, edits):
    assert distance(read, true) == distance(true, read) == edits
