import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchbuilder.config import ModelConfig, Price
from benchbuilder.llm.limits import Pacer, Purse, most_tasks, share
from benchbuilder.llm.money import Estimate, estimate


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 500), st.sampled_from([0, 0, 0, 5, 90])), min_size=1, max_size=60))
def test_no_minute_holds_more_than_the_limit(requests):
    now, sent = 0.0, []
    pacer = Pacer(1000, max(amount for amount, _ in requests), clock=lambda: now)
    for amount, idle in requests:
        now += idle
        now += pacer.charge(amount)
        sent.append((now, amount))
    for start, _ in sent:
        assert sum(amount for time, amount in sent if start <= time <= start + 60) <= 1000


def test_pacing_wastes_little_of_the_limit():
    pacer = Pacer(600, 1, clock=lambda: 0)
    assert 60 < max(pacer.charge(1) for _ in range(600)) < 62


def test_shares_add_up_to_the_limit_and_none_is_empty():
    assert [share(10, 4, task) for task in range(4)] == [3, 3, 2, 2]
    assert most_tasks(ModelConfig(model="m", concurrency=3)) == 3
    assert most_tasks(ModelConfig(model="m", requests_per_minute=2)) == 1


def test_a_purse_takes_back_what_a_call_did_not_cost():
    purse = Purse(10)
    assert purse.reserve(8)
    purse.settle(8, 3)
    assert not purse.reserve(8)
    assert purse.reserve(7)


def test_estimates_add_and_scale_and_an_unknown_price_stays_unknown():
    priced = estimate(10, 4000, Price(input=1e6, output=2e6), usual_output=500, limit=50)
    assert priced == Estimate(10, 1000, 500, dollars=2000, worst_dollars=12_000)
    assert priced + priced == priced * 2
    assert (priced + estimate(1, 4, None, 500, 50)).dollars is None
    unlimited = estimate(1, 4, Price(input=1), 500, None)
    assert (unlimited.dollars, unlimited.worst_dollars) == (pytest.approx(1e-6), None)
