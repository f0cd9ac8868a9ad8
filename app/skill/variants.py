"""A folder's variants side by side, and whether one is better than the others beyond chance."""

from dataclasses import dataclass, replace
from datetime import date

from app.findings.direction import MIN_FORECASTS
from app.findings.luck import SIGNIFICANT
from app.skill.direction import evidence_of
from app.skill.evidence import Evidence, allowance, lead_over, p_of
from app.skill.folder import SkillFolder, Variant, after_cutoff
from app.wording import how_often, listed


@dataclass(frozen=True)
class Entrant:
    number: int
    name: str
    cutoff: date | None
    may_remember: bool
    from_tokens: int
    evidence: Evidence | None  # None where it has no finding
    # Against the leader, on the moments that both answered. None for the leader itself.
    shared_forecasts: int | None = None
    p_behind_by_chance: float | None = None


@dataclass(frozen=True)
class Contest:
    sentence: str | None  # None with one variant
    leader: int | None  # the number of the variant whose probabilities ranked the moves best
    better: bool  # the leader beats every other beyond chance
    entrants: list[Entrant]


def judge_variants(folder: SkillFolder, cost: float) -> Contest:
    forecasts, entrants = {}, {}
    for one in folder.variants:
        own = forecasts[one.number] = after_cutoff(folder.forecasts(one), one.cutoff)
        has_finding = one.look and len(own) >= MIN_FORECASTS
        evidence = evidence_of(one, own, cost, folder.tries) if has_finding else None
        name, from_tokens = name_of(one, folder.variants), int(own["from_tokens"].sum())
        entrants[one.number] = Entrant(
            one.number, name, one.cutoff, one.may_remember, from_tokens, evidence
        )
    ranked = {n: one.evidence.rank_correlation for n, one in entrants.items() if one.evidence}
    if len(ranked) < 2:
        waiting = "The variants can be compared once two of them have a finding."
        return Contest(waiting if len(entrants) > 1 else None, None, False, [*entrants.values()])

    leader = max(ranked, key=ranked.__getitem__)
    # Any variant could have led any other, at any of the looks.
    pairs = len(ranked) * (len(ranked) - 1)
    allowed_for = pairs * allowance(max(one.look or 1 for one in folder.variants))
    p_values = {}
    for number in ranked.keys() - {leader}:
        shared = forecasts[leader].merge(forecasts[number], on=["time", "true_move"])
        if len(shared) >= MIN_FORECASTS:
            columns = shared[["probability_up_x", "probability_up_y", "true_move"]]
            p_values[number] = p_of(lead_over(*columns.to_numpy().T), allowed_for)
        entrants[number] = replace(
            entrants[number], shared_forecasts=len(shared), p_behind_by_chance=p_values.get(number)
        )
    beaten = sorted(number for number, p in p_values.items() if p < SIGNIFICANT)
    better = len(beaten) == len(ranked) - 1
    sentence = _sentence(entrants[leader], beaten, better, [*p_values.values()])
    return Contest(sentence, leader, better, [*entrants.values()])


def name_of(variant: Variant, among: list[Variant]) -> str:
    """Name a variant by its model, and by the settings in which the variants differ."""
    differing = [
        name
        for name, value in variant.settings.items()
        if any(other.settings.get(name) != value for other in among)
    ]
    parts = [str(variant.settings["model"])]
    if variant.prompts and {"templates", "fields"} & {*differing}:
        parts.append(f"prompts {variant.prompts}")
    for name in differing:
        if name == "blind":
            parts += ["blind"] if variant.settings[name] else []
        elif name not in ("model", "templates", "fields"):
            parts.append(f"{name} {variant.settings[name]}")
    return ", ".join(parts)


def _sentence(leader: Entrant, beaten: list[int], better: bool, p_values: list[float]) -> str:
    name = f"{leader.number} ({leader.name})"
    if not p_values:
        return "The variants share too few moments to be compared. Give each the same period."
    if not beaten:
        return (
            f"No variant is better than another beyond chance. Variant {name} leads, but luck "
            f"alone gives such a lead {how_often(min(p_values))}."
        )
    if better:
        words = f"Variant {name} is the best beyond chance: luck alone gives such a lead "
        words += how_often(max(p_values))
    else:
        words = f"Variant {name} is better than {listed(beaten)} beyond chance, but not than all"
    return words + (". Its memory was not tested." if leader.may_remember else ".")
