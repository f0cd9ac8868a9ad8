"""Amounts that are shown together add up as they are shown."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.findings.rounding import remainder, rounded, rounded_parts, waterfall
from app.wording import inr

paise = st.integers(-(10**9), 10**9).map(lambda amount: amount / 100)


@pytest.mark.slow
@given(paise)
def test_an_amount_is_rounded_as_it_is_written(amount):
    assert inr(float(rounded(amount))) == inr(amount)


@given(st.lists(paise, min_size=1, max_size=8))
def test_parts_add_up_to_their_total_and_each_moves_by_a_rupee_at_most(parts):
    total = round(sum(parts), 2)
    shown = rounded_parts(parts, total)
    assert sum(shown) == rounded(total)
    assert max(abs(after - before) for before, after in zip(parts, shown, strict=True)) <= 1


def test_a_charge_that_was_not_paid_stays_zero():
    steps = waterfall(10.5, {"stt": 0.1, "stamp": 0.0}, 10.4)
    assert steps.costs == {"stt": 1, "stamp": 0}


def test_the_remainder_is_taken_from_the_amounts_as_shown():
    assert remainder(-2027.5, -3648.05) == 1620
