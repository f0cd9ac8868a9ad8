"""Whether a run of baskets did better than its habit, beyond what skipping days would give."""

import numpy as np

from app.findings.luck import DRAWS, PAISA, SEED, random_subset_sums, share_of_draws
from app.market.session import Floats


def p_against_habit(own: Floats, habit: Floats, bill: float = 0.0) -> float:
    """The share of random versions of the run that do as well as it did.

    Each version follows the habit on as many days as the run traded, chosen at random. Whatever
    the run did otherwise on its own days is added or taken away by the toss of a coin.

    Args:
        own: the net of the trades that the run entered on each day, or NaN if it entered none.
        habit: the same for its habit.
        bill: the model's, which only the run pays.
    """
    either = ~(np.isnan(own) & np.isnan(habit))
    traded, own, habit = ~np.isnan(own[either]), own[either], np.nan_to_num(habit[either])
    leads = (own - habit)[traded]
    chosen = np.random.default_rng(SEED).permuted(np.tile(traded, (DRAWS, 1)), axis=1)
    versions = chosen @ habit + leads.sum() - 2 * random_subset_sums(leads)
    return share_of_draws(versions >= own[traded].sum() - bill - PAISA)
