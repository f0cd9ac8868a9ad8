"""The third question: does the model remember these days?"""

import calendar
import math
from dataclasses import dataclass
from datetime import date
from itertools import accumulate, groupby
from statistics import fmean, median

from app.findings.direction import chance_of_at_least
from app.findings.luck import SIGNIFICANT
from app.prompts.forecast import Recall
from app.skill.asking import Answers, mostly_unusable
from app.skill.questions import Questionnaire
from app.skill.sampling import Day
from app.wording import count

Recalled = list[tuple[Day, Recall]]

CAVEAT = "Failing to recall a day does not prove that the model has never seen it."

_TICK = 0.05  # points. No guess counts as closer than this.


@dataclass(frozen=True)
class Month:
    month: str  # as 2024-01
    days: int
    remembered: bool  # by its closes, or by the directions of the months up to a later one
    p_value: float  # of coming this close from earlier levels alone
    miss_pct: float  # the median distance of its closes from the true ones
    miss_of_the_month_before_pct: float  # the same for repeating the last close before the month
    directions_right: int


@dataclass(frozen=True)
class Memory:
    sentence: str
    remembers_until: date | None  # the end of the last month remembered: the --model-cutoff to use
    months: list[Month]  # empty where there is no finding


def judge_memory(asked: Questionnaire, answers: Answers) -> Memory:
    given = [answers[question] for question in asked.of_section("memory")]
    if not given:
        return Memory("No finding: too little data, with no whole day to ask about.", None, [])
    if reason := mostly_unusable(given):
        return Memory(reason, None, [])
    recalled = recalled_days(asked, answers)
    by_month = [list(days) for _, days in groupby(recalled, lambda one: f"{one[0].date:%Y-%m}")]
    level = SIGNIFICANT / len(by_month)
    by_direction = _months_of_known_directions(by_month, level)
    months = [_month(days, level, row < by_direction) for row, days in enumerate(by_month)]

    tested = count(len(months), "month")
    remembered = [
        days[0][0].date for days, month in zip(by_month, months, strict=True) if month.remembered
    ]
    if not remembered:
        sentence = f"It shows no memory of the closes or directions in the {tested} asked about."
        return Memory(sentence, None, months)
    last = remembered[-1]
    until = last.replace(day=calendar.monthrange(last.year, last.month)[1])
    sentence = (
        f"It remembers the market until {until:%B %Y} ({len(remembered)} of {tested} asked about), "
        f"so give your runs --model-cutoff {until}"
    )
    if months[-1].remembered:
        sentence += " or later: the data ends before its memory does"
    return Memory(f"{sentence}.", until, months)


def recalled_days(asked: Questionnaire, answers: Answers) -> Recalled:
    """Pair each day with the model's recall of it, leaving out unusable answers."""
    given = zip(asked.days, map(answers.get, asked.of_section("memory")), strict=True)
    return [(day, answer) for day, answer in given if isinstance(answer, Recall)]


def _month(recalled: Recalled, level: float, knows_directions: bool) -> Month:
    days = [day for day, _ in recalled]
    misses = [max(abs(answer.close - day.close), _TICK) / day.close for day, answer in recalled]
    p = _p_of_closest([_chance(miss, day) for miss, day in zip(misses, days, strict=True)])
    return Month(
        month=f"{days[0].date:%Y-%m}",
        days=len(days),
        remembered=p < level or knows_directions,
        p_value=p,
        miss_pct=100 * min(median(misses), 1.0),  # a wild guess must not overflow
        miss_of_the_month_before_pct=100 * median(abs(d.month_before / d.close - 1) for d in days),
        directions_right=_hits(recalled),
    )


def _chance(miss: float, day: Day) -> float:
    """The chance of coming this close, for one who knew even the close of the day asked before."""
    return math.erf(miss / day.usual_miss / math.sqrt(2)) if day.usual_miss else 1.0


def _p_of_closest(chances: list[float]) -> float:
    """Test the closest guess, the two closest and so on, as memory may end within the month."""
    days, ranked = len(chances), enumerate(sorted(chances), start=1)
    return min(1.0, days * min(chance_of_at_least(rank, days, luck) for rank, luck in ranked))


def _months_of_known_directions(by_month: list[Recalled], level: float) -> int:
    """Count the months, from the first on, in which it knew too many directions for luck.

    One month's few days can show little, so each month is tested together with all before it.
    """
    p_values = [_p_of_directions(days) for days in accumulate(by_month)]
    if min(p_values) >= level:
        return 0
    clearest = p_values.index(min(p_values)) + 1
    # A cutoff that is too early lets memory pass for skill, so doubtful months count as known.
    later = enumerate(accumulate(by_month[clearest:]), start=clearest + 1)
    return max((row for row, days in later if 3 * _hits(days) >= 2 * len(days)), default=clearest)


def _p_of_directions(recalled: Recalled) -> float:
    """The chance of so many right directions. Leaning the way that the market went is no memory."""
    said = fmean(answer.direction == "up" for _, answer in recalled)
    went = fmean(day.move > 0 for day, _ in recalled)
    by_leaning = said * went + (1 - said) * (1 - went)
    return chance_of_at_least(_hits(recalled), len(recalled), max(0.5, by_leaning))


def _hits(recalled: Recalled) -> int:
    return sum((answer.direction == "up") == (day.move > 0) for day, answer in recalled)
