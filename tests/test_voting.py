import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgekit.runtime.manifest import Member, Stage
from edgekit.runtime.voting import calibration, vote
from edgekit.select.metrics import wilson_interval


def answers(*rows):
    return [np.array([row], np.float32) for row in rows]


ONE_SURE_TWO_NOT = answers([0.9, 0.1], [0.4, 0.6], [0.4, 0.6])


def test_soft_voting_is_the_mean():
    assert vote("soft", ONE_SURE_TWO_NOT, [1, 9, 9])[0] == pytest.approx([1.7 / 3, 1.3 / 3])


def test_hard_voting_is_the_majority():
    assert vote("hard", ONE_SURE_TWO_NOT, [9, 1, 1])[0] == pytest.approx([1 / 3, 2 / 3], abs=1e-3)


def test_weighted_voting_normalises_its_weights():
    assert vote("weighted", ONE_SURE_TWO_NOT, [0.1, 0.45, 0.45])[0] == pytest.approx([0.45, 0.55])


def test_a_hard_tie_goes_to_the_higher_mean_and_then_the_first_label():
    assert vote("hard", answers([0.6, 0.4], [0.1, 0.9]), [1, 1]).argmax() == 1
    assert vote("hard", answers([0.1, 0.9], [0.9, 0.1]), [1, 1]).argmax() == 0


@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from(["soft", "hard", "weighted"]))
def test_shares_sum_to_one_whatever_the_members_order(seed, members, voting):
    random = np.random.default_rng(seed)
    given = list(random.dirichlet(np.ones(5), (members, 4)).astype(np.float32))
    untouched, weights = np.copy(given), random.uniform(0.5, 1, members).tolist()
    shares = vote(voting, given, weights)
    assert shares.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert shares == pytest.approx(vote(voting, given[::-1], weights[::-1]), abs=1e-6)
    assert (np.array(given) == untouched).all()


@given(st.floats(1e-4, 1), st.floats(0.05, 20), st.floats(-20, 20))
def test_confidence_is_a_probability(share, slope, offset):
    assert 0 <= calibration(Stage((Member("m"),), slope=slope, offset=offset))(share) <= 1


def test_wilson_interval_matches_the_textbook():
    assert wilson_interval(0.5, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)
