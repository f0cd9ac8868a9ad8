"""The futures, or the options, that a survey found, and whether they can be traded on."""

from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property, lru_cache

from app.dataio.contracts.expiries import weeks_missing
from app.dataio.contracts.naming import Other, Unnamed
from app.dataio.contracts.spans import Span
from app.dataio.contracts.survey import Survey
from app.errors import InputError
from app.models.instruments import Contract, instrument_of
from app.wording import count


@dataclass
class Listing:
    survey: Survey
    instrument: str
    spans: dict[Contract, list[Span]] = field(default_factory=dict)
    unnamed: list[tuple[Unnamed, Span]] = field(default_factory=list)
    others: set[str] = field(default_factory=set)  # other underlyings in the same files

    @cached_property
    def expiries(self) -> dict[date, datetime]:
        """Each with the start of the first bar that showed it."""
        seen: dict[date, datetime] = {}
        for contract, spans in self.spans.items():
            first = min(span.first for span in spans)
            seen[contract.expiry] = min(first, seen.get(contract.expiry, first))
        return dict(sorted(seen.items()))

    @property
    def first_day(self) -> date:
        return min(self.expiries.values()).date()

    @property
    def last_day(self) -> date:
        return max(span.last for spans in self.spans.values() for span in spans).date()

    @property
    def notes(self) -> tuple[str, ...]:
        survey = self.survey
        notes = [note for kind, note in survey.expiries.notes if kind == self.instrument]
        if self.instrument == "option" and self.spans:
            days = self.first_day, self.last_day
            gaps = list(weeks_missing(survey.index, list(self.expiries), *days))
            notes += gaps if len(gaps) <= 3 else [f"{gaps[0]}; there are {len(gaps)} such gaps"]
        if empty := [file.name for file, spans in survey.files.items() if not spans]:
            notes.append(f"left out {count(len(empty), 'file')} with no bars: {some(empty)}")
        if self.unnamed:
            rows = count(sum(span.rows for _, span in self.unnamed), "row")
            notes.append(f"left out {rows} of no known contract, from {_fault(*self.unnamed[0])}")
        return tuple(f"{survey.path.name}: {note}." for note in notes)

    def usable(self) -> "Listing":
        """This listing, unless it is empty or has rows that may belong to a contract in it."""
        serious = [(name, span) for name, span in self.unnamed if not self._harmless(name, span)]
        if self.unnamed and not self.spans:
            raise InputError(f"{_fault(*(serious or self.unnamed)[0])}.")
        if serious and not self.survey.options.drop_bad_rows:
            raise InputError(
                f"{_fault(*serious[0])}. To go on without such rows, add --drop-bad-rows."
            )
        if not self.spans:
            wanted = f"{self.survey.path} holds no {self.survey.index} {self.instrument}s"
            if self.others:
                others = some(sorted(self.others))
                raise InputError(f"{wanted}, but contracts of {others}. Choose with --index.")
            raise InputError(f"{wanted}. Put their bars in it, or choose another --trade.")
        return self

    def _harmless(self, name: Unnamed, span: Span) -> bool:
        """Whether the rows are a series that vendors put beside contracts, such as the index."""
        has_own_file = len(self.survey.files[span.sheet.file]) == 1
        return name.beside_contracts and bool(name.kind or span.cells.ticker or has_own_file)


@lru_cache(maxsize=2)  # futures and options, for which a run asks several times
def list_contracts(survey: Survey, instrument: str) -> Listing:
    listing = Listing(survey, instrument)
    for span in survey.spans():
        if isinstance(span.name, Other):
            listing.others.add(span.name.underlying)
        elif span.name.kind and instrument_of(span.name.kind) != instrument:
            continue
        elif isinstance(span.name, Unnamed):
            listing.unnamed.append((span.name, span))
        else:
            listing.spans.setdefault(survey.expiries.contracts[span.name], []).append(span)
    return listing


def some(names: list[str]) -> str:
    if len(names) <= 6:
        return ", ".join(names)
    return f"{', '.join(names[:3])}, ..., {names[-1]} ({len(names):,} in all)"


def _fault(name: Unnamed, span: Span) -> str:
    return f"{span.sheet.name}, row {span.first_row}: {name.problem}"
