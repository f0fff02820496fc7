"""The routes behind the Audit and Map pages. Each result is worked out once for a revision."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from ... import audit as auditing
from ...audit import clusters, report
from ...core.names import known_name
from . import schemas
from .api import Limit, Served
from .background import Background

_MOST_LABELS = 100

router = APIRouter(responses={status: {"model": schemas.Problem} for status in ("4XX", "5XX")})


class Results:
    """What the server keeps of the last audit and the last map."""

    def __init__(self) -> None:
        self.audit = Background[tuple[auditing.Findings, list[auditing.LabelCount]]]()
        self.map = Background[clusters.Map]()


class Finding(schemas.Image):
    """An image, and one thing that is wrong with it."""

    issue: str
    score: float = Field(description="From 0 to 1. Within one issue, higher is clearer.")
    reason: str
    certain: bool = Field(description="Whether nothing is lost by leaving the image out.")
    suggested: str | None = Field(description="The label that a mislabelled image seems to have.")
    original: schemas.Image | None = Field(description="What a duplicate or a leak is a copy of.")


class Issue(BaseModel):
    """One kind of finding."""

    issue: str
    meaning: str
    findings: int


class LabelCount(BaseModel):
    """How many images have a label as their first."""

    label: str | None
    images: int
    splits: dict[str, int]


class Audit(schemas.BackgroundResult):
    """A page of the findings of `lookalike audit`. Until the first is ready, all is empty."""

    images: int = Field(default=0, description="How many were audited.")
    flagged: int = Field(default=0, description="How many of them have a finding.")
    issues: list[Issue] = Field(default=[])
    findings: list[Finding] = Field(default=[])
    notes: list[str] = Field(default=[], description="What could not be checked, and why.")
    labels: int = Field(default=0, description="How many there are.")
    balance: list[LabelCount] = Field(default=[], description="The 100 commonest labels.")


class Cluster(BaseModel):
    """Images that resemble each other."""

    images: int
    labels: list[tuple[str, int]] = Field(description="The three commonest, with their counts.")
    examples: list[schemas.Image] = Field(description="The most typical.")


class Cell(schemas.Image):
    """An image on the map."""

    cluster: int = Field(description="Its place in `clusters`.")


class Map(schemas.BackgroundResult):
    """The clusters of all images, and a random sample with like beside like."""

    clusters: list[Cluster] = Field(default=[])
    columns: int = 1
    cells: list[Cell] = Field(default=[], description="Row by row.")


@router.get("/api/audit")
def audit(
    request: Request,
    service: Served,
    issue: Annotated[str, Query(description="Only the findings of this kind.")] = "",
    offset: Annotated[int, Query(ge=0, description="How many findings to skip.")] = 0,
    limit: Limit = 60,
) -> Audit:
    """List what is wrong with the images, by issue and with the clearest cases first."""
    issue = issue and known_name("issue", issue, auditing.ISSUES)
    results: Results = request.app.state.audits

    def compute() -> tuple[auditing.Findings, list[auditing.LabelCount]]:
        findings = auditing.audit(service.searcher(), progress=False)
        return findings, findings.balance()

    latest, pending = results.audit.latest(_version(service), compute)
    if latest is None:
        return Audit(total=0, pending=pending)
    findings, balance = latest
    chosen = findings.of(issue) if issue else findings
    return Audit(
        total=len(chosen),
        pending=pending,
        images=len(findings.dataset),
        flagged=findings.flagged,
        issues=[
            Issue(issue=name, meaning=auditing.ISSUES[name], findings=count)
            for name, count in findings.counts.items()
        ],
        findings=[
            Finding.model_validate(each, from_attributes=True)
            for each in chosen[offset : offset + limit]
        ],
        notes=findings.notes,
        labels=len(balance),
        balance=[LabelCount(**each._asdict()) for each in balance[:_MOST_LABELS]],
    )


@router.get("/api/map")
def collection_map(request: Request, service: Served) -> Map:
    """Map the collection's clusters."""
    results: Results = request.app.state.audits
    found, pending = results.map.latest(
        _version(service), lambda: clusters.map_index(service.index())
    )
    if found is None:
        return Map(total=0, pending=pending)
    return Map(
        total=found.images,
        pending=pending,
        clusters=[Cluster.model_validate(each, from_attributes=True) for each in found.clusters],
        columns=found.columns,
        cells=[Cell(**vars(cell.image), cluster=cell.cluster) for cell in found.cells],
    )


@router.get("/static/audit.css", include_in_schema=False)
async def styles() -> Response:
    """The styles that the audit's report has too."""
    return FileResponse(report.TEMPLATES / "audit.css")


def _version(service: Served) -> tuple[str, int]:
    """A `Writer` changes the count, and not the revision."""
    index = service.index()
    return index.catalog.revision, service.count(index)
