"""Ways to keep a server busy. Ticks are still committed in order, so results do not change."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from multiprocessing.pool import ThreadPool

from app.deciders import ModelDecider
from app.engine import Commit, Engine
from app.errors import BudgetReached
from app.market import View
from app.market.clock import Tick, by_day
from app.models import Book, Step
from app.threads import interruptibly

Affords = Callable[[int], bool]  # whether the budget is sure to cover so many more ticks


def run_days_side_by_side(
    engine: Engine,
    ticks: list[Tick],
    commit: Commit,
    book: Book,
    workers: int,
    affords: Affords,
) -> None:
    """Run independent days at once. A day that was not committed lives on in its replies."""
    days = by_day(ticks)
    turns = _Turns(affords, days)
    failures: list[Exception] = []

    def run_day(number: int) -> list[Step]:
        steps: list[Step] = []
        try:
            engine.run(turns.ticks_of(number), steps.append, book if number == 0 else None)
        except Exception as failure:
            failures.append(failure)
            # Earlier days may still fit the budget, or have their replies stored.
            turns.stop(from_day=number if isinstance(failure, BudgetReached) else 0)
        return steps

    with _pool(workers, turns.stop) as pool:
        in_order = pool.imap(run_day, range(len(days)))
        for day in days:
            steps = interruptibly(in_order.next)
            for step in steps:
                commit(step)
            if len(steps) < len(day):
                errors = [error for error in failures if not isinstance(error, BudgetReached)]
                raise (errors or failures)[0]


def run_asking_ahead(
    engine: Engine,
    decider: ModelDecider,
    ticks: list[Tick],
    commit: Commit,
    book: Book,
    affords: Affords,
) -> None:
    """Ask for tomorrow's morning summary during today. Its own tick then finds it stored."""
    days = by_day(ticks)
    with _pool(1, stop=lambda: None) as pool:
        for day, tomorrow in zip(days, [*days[1:], []], strict=False):
            mornings = tomorrow[:1] if affords(len(day) + 1) else []
            views = [View(engine.market, tick, Book()) for tick in mornings]
            ahead = pool.map_async(decider.summarise, views)
            book = engine.run(day, commit, book)
            interruptibly(ahead.wait)  # a failure is left for the tick itself to meet


class _Turns:
    """Holds a day back while it could spend what an earlier day needs."""

    def __init__(self, affords: Affords, days: list[list[Tick]]) -> None:
        self._affords, self._days = affords, days
        self._left = [len(day) for day in days]  # ticks
        self._first_stopped = len(days)
        self._changed = threading.Condition()

    def ticks_of(self, number: int) -> Iterator[Tick]:
        """The ticks of a day, each when its turn has come."""
        for tick in self._days[number]:
            with self._changed:
                self._changed.wait_for(lambda: self._is_stopped(number) or self._may_go(number))
                if self._is_stopped(number):
                    return
            yield tick
            with self._changed:
                self._left[number] -= 1
                self._changed.notify_all()

    def stop(self, from_day: int = 0) -> None:
        with self._changed:
            self._first_stopped = min(self._first_stopped, from_day)
            self._changed.notify_all()

    def _is_stopped(self, number: int) -> bool:
        return number >= self._first_stopped

    def _may_go(self, number: int) -> bool:
        earlier = sum(self._left[:number])
        return earlier == 0 or self._affords(earlier + self._left[number])


@contextlib.contextmanager
def _pool(workers: int, stop: Callable[[], None]) -> Iterator[ThreadPool]:
    """After a failure, replies on their way are awaited and kept. Ctrl-C waits for none: this
    pool's threads, unlike an executor's, do not hold up the exit."""
    pool = ThreadPool(workers)
    try:
        yield pool
    except Exception:
        stop()
        pool.close()
        interruptibly(pool.join)
        raise
    finally:
        stop()
        pool.terminate()
