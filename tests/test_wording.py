import pytest

from app import wording as text


@pytest.mark.parametrize(
    ("amount", "shown"),
    [
        (999.4, "₹999"),
        (41_200, "₹41,200"),
        (-141_200, "−₹1,41,200"),
        (123_456_789, "₹12,34,56,789"),
        (-0.2, "₹0"),
        (-2.5, "−₹3"),
        (None, "–"),
    ],
)
def test_rupees_are_grouped_in_lakhs_and_crores(amount, shown):
    assert text.inr(amount) == shown


@pytest.mark.parametrize(
    ("p", "shown"),
    [(0.0001, "p < 0.001"), (0.0499, "p = 0.049"), (0.0501, "p = 0.05"), (0.618, "p = 0.62")],
)
def test_a_p_value_is_never_rounded_across_the_line(p, shown):
    assert text.p_value(p) == shown
