"""`generate_trades` on a million bars, beside the pseudocode run over a pandas Series."""

import math
import time

from pandas.testing import assert_frame_equal

from app.pairs import generate_trades
from benchmarks.measure import at_least
from tests.pairs.markets import frames, walks
from tests.pairs.pseudocode import literal_trades

BARS, ROUNDS = 1_000_000, 3


def main() -> None:
    pair = frames(*walks(BARS))
    best, trades = {generate_trades: math.inf, literal_trades: math.inf}, {}
    for _ in range(ROUNDS):
        for contender in best:
            began = time.process_time()
            trades[contender] = contender(*pair)
            best[contender] = min(best[contender], time.process_time() - began)
    assert_frame_equal(*trades.values())
    ours, literal = best.values()
    print(
        f"pairs, {BARS:,} synthetic bars, the same {len(trades[generate_trades]):,} trades: "
        f"generate_trades {ours * 1000:,.0f} ms; the pseudocode {literal * 1000:,.0f} ms; "
        f"faster by {at_least(literal / ours, 20)}"
    )


if __name__ == "__main__":
    main()
