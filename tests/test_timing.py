import pytest

from edgekit.measure.timing import is_unstable, summarise, time_calls


class Clock:
    def __init__(self):
        self.now = 0

    def __call__(self):
        return self.now

    def spend(self, milliseconds):
        self.now += int(milliseconds * 1e6)


def test_the_warm_up_is_not_counted():
    clock, costs = Clock(), iter([500, *[2] * 1000])
    times = time_calls([(lambda _: clock.spend(next(costs)), None)], 1, 1, 1000, clock)
    assert times == (2.0,) * 500


def test_a_slow_call_gets_more_time_but_not_for_ever():
    clock = Clock()
    assert len(time_calls([(clock.spend, 100)], 1, 22, 1000, clock)) == 22
    assert len(time_calls([(clock.spend, 5000)], 1, 22, 1000, clock)) == 2


def test_thinning_keeps_the_mix_of_calls_and_the_slow_ones():
    clock = Clock()
    times = time_calls([(clock.spend, cost) for cost in (1, 1, 1, 37)], 40, 1, 1000, clock)
    assert len(times) <= 1000
    assert times.count(37) / len(times) == pytest.approx(0.25, abs=0.01)


def test_the_interval_rests_on_process_means():
    times = summarise([[1.0] * 100, [2.0] * 100, [3.0] * 100])
    assert (times.mean, times.p50, times.p90, times.p99) == (2, 2, 3, None)
    assert times.ci95 == pytest.approx(4.303 / 3**0.5, abs=1e-5)
    assert summarise([[1.0] * 331, [1.0] * 331]).p99 == 1


def test_a_spread_of_a_tenth_is_unstable():
    assert is_unstable([[1.0], [1.0], [1.25]])
    assert not is_unstable([[1.0], [1.0], [1.1]])
