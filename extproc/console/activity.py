"""The API of the journal."""

from collections.abc import Iterable, Iterator
from datetime import date
from itertools import islice
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query
from fastapi.responses import StreamingResponse
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, create_model

from extproc.checks import registry
from extproc.console.access import Anyone
from extproc.console.allowing import is_allowable
from extproc.console.deployment import Here
from extproc.exchange import looping
from extproc.journal.export import FORMATS
from extproc.limits import trips
from extproc.policy import Policy
from extproc.store import events
from extproc.vocabulary import Outcome, Stage

router = APIRouter(tags=["journal"])

MAX_DAYS = 365
MAX_ROWS = 500
_MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl"}
_LINES_A_CHUNK = 500
_CHECK_OF_SECTION = {"loop": looping.CHECK, "limits": trips.CHECK}


def _up_to(most: int) -> AfterValidator:
    """To ask for more than there can be is to ask for the most."""
    return AfterValidator(lambda asked: min(asked, most))


_Days = Annotated[int, Field(ge=1), _up_to(MAX_DAYS)]
_DAYS = f"UTC days, ending today; up to {MAX_DAYS}."
#: A form sends a filter that is not set as an empty value.
_WORD = BeforeValidator(lambda word: word.lower() or None)
_WORDS = BeforeValidator(lambda words: [word.lower() for word in words if word])

_COLUMNS: dict[str, Any] = {name: (kind, ...) for name, kind in events.Event.__annotations__.items()}
Decision = create_model(
    "Decision", **_COLUMNS, allowable=(bool, Field(description="Its fingerprint can go into `allow`."))
)


class Events(BaseModel):
    events: list[Decision] = Field(description="Newest first. No row holds scanned text.")


class Totals(BaseModel):
    blocked: int = Field(description="Retractions count as blocked.")
    redacted: int
    flagged: int
    not_evaluated: int
    halted: int


class Day(Totals):
    date: date


class Tally(BaseModel):
    check: str
    stage: str
    outcome: str
    enforced: bool
    count: int


class Summary(BaseModel):
    days: int
    totals: Totals
    breakdown: list[Tally] = Field(description="By check, stage, outcome and enforcement, largest first.")
    series: list[Day] = Field(description="Each UTC day's totals, oldest first.")


class Callers(BaseModel):
    agents: list[str]


async def _filter(
    who: Anyone,
    agent_id: str | None = None,
    user: str | None = None,
    check: str | None = None,
    stage: Annotated[Stage | None, _WORD] = None,
    outcome: Annotated[list[Outcome] | None, Query(description="Repeat it for more than one."), _WORDS] = None,
    days: Annotated[_Days | None, Query(description=_DAYS), _WORD] = None,
) -> events.Filter:
    return events.Filter(
        who.scope,
        agent=agent_id or None,
        user=user or None,
        check=check or None,
        stage=stage,
        outcome=tuple(outcome) if outcome else None,
        days=days,
    )


Where = Annotated[events.Filter, Depends(_filter)]


def _without_floor_settings(rows: Iterable[events.Event], policy: Policy) -> Iterator[events.Event]:
    """A detail may name the limit or threshold that was passed. Why a check could not run names none."""
    claimed = {(claim.check, claim.stage) for claim in policy.floor_claims}
    bound = {check for key, check in _CHECK_OF_SECTION.items() if key in policy.floor_keys}
    for row in rows:
        is_floors = (row.check, row.stage) in claimed or row.check in bound
        yield row._replace(detail="") if is_floors and row.outcome != Outcome.NOT_EVALUATED else row


@router.get("/events")
def list_decisions(
    here: Here,
    where: Where,
    limit: Annotated[int, Query(ge=1, description=f"Up to {MAX_ROWS}."), _up_to(MAX_ROWS)] = 100,
    offset: Annotated[int, Query(ge=0, le=1_000_000)] = 0,
) -> Events:
    """The rows that this token may read."""
    checks = registry.known()
    page = _without_floor_settings(events.page(here.store, where, limit=limit, offset=offset), here.policy.current)
    return Events(events=[Decision(**event._asdict(), allowable=is_allowable(event, checks)) for event in page])


@router.get("/events/export", response_class=StreamingResponse)
def export_decisions(here: Here, where: Where, format: Literal["csv", "jsonl"] = "csv") -> StreamingResponse:
    """Every matching row, as a file."""
    lines = FORMATS[format](_without_floor_settings(events.scan(here.store, where), here.policy.current))

    def chunk() -> str:
        return "".join(islice(lines, _LINES_A_CHUNK))

    # Read before the status is sent, so that a store that is down gives a 503 and not an empty file.
    first = chunk()

    def chunks() -> Iterator[str]:
        yield first
        yield from iter(chunk, "")

    headers = {"content-disposition": f'attachment; filename="decisions.{format}"'}
    return StreamingResponse(chunks(), headers=headers, media_type=_MEDIA_TYPES[format])


@router.get("/summary")
def summarize_decisions(
    who: Anyone, here: Here, days: Annotated[_Days, Query(description=_DAYS)] = 30, agent_id: str | None = None
) -> Summary:
    """Counts of the rows that this token may read."""
    found = events.summary(here.store, events.Filter(who.scope, agent=agent_id or None, days=days))
    return Summary(
        days=days,
        totals=Totals(**found.totals),
        breakdown=[Tally(**tally._asdict(), count=tally.total) for tally in found.breakdown],
        series=[Day(date=day, **totals) for day, totals in found.series.items()],
    )


@router.get("/callers")
def list_callers(who: Anyone, here: Here) -> Callers:
    """The agents with the most rows, configured or not. An owner gets their own."""
    return Callers(agents=events.agents_seen(here.store, MAX_DAYS) if who.is_admin else sorted(who.agents))
