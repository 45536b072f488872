"""What the API takes and gives."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from foldjury.structure.query import EXAMPLE
from foldjury.workers.tables import Job, Status

Name = Annotated[str, Field(max_length=200)]
Exclude = Annotated[list[Name] | None, Field(max_length=1_000_000, description="Template ids to hide, such as 1ubq_A.")]
SEQUENCE = "A bare sequence, one FASTA record, or an alignment whose first row is the query."


class Strict(BaseModel):
    # A misspelt "exclude" must not be ignored.
    model_config = ConfigDict(extra="forbid")


class NamedText(Strict):
    name: Name
    text: str


class Options(Strict):
    servers: list[Name] | None = Field(None, max_length=100, description="By default, the eight local servers.")
    network: Name | None = None
    exclude: Exclude = None
    alignment: bool = Field(False, description="The records are one alignment, even if they have no gaps.")
    whole: bool = Field(False, description="Keep the query in one piece: trim no ends, and search no domains apart.")
    cache: Literal["reuse", "replay", "fresh"] = Field(
        "reuse", description="Use stored results if there are any; only those; or none."
    )


class JobRequest(Options):
    model_config = ConfigDict(json_schema_extra={"examples": [{"sequence": EXAMPLE, "name": "ubiquitin"}]})

    sequence: str = Field(description=SEQUENCE)
    name: Name | None = None
    imports: list[NamedText] = Field(
        [], max_length=20, description="Each joins as one more server: an .hhr, BLAST XML or m8 result, or models."
    )


class BatchRequest(Options):
    model_config = ConfigDict(json_schema_extra={"examples": [{"sequences": f">ubiquitin\n{EXAMPLE}\n"}]})

    sequences: str | None = Field(None, description="FASTA records: a job for each, with the options given here.")
    jobs: list[JobRequest] = Field([], description="Or jobs, each with options of its own.")


class SecondaryRequest(Strict):
    model_config = ConfigDict(json_schema_extra={"examples": [{"sequence": EXAMPLE}]})

    sequence: str = Field(description=SEQUENCE)
    method: Name | None = None
    exclude: Exclude = None
    predictions: list[NamedText] = Field([], max_length=50, description="To combine: .ss2, .horiz or H/E/C strings.")
    only_given: bool = Field(False, description="Combine `predictions` without Foldjury's own.")


class SecondaryResult(BaseModel):
    name: str
    sequence: str
    method: str
    states: str = Field(description="H, E or C for each residue.")
    helix: list[float]
    strand: list[float]
    coil: list[float]
    reliability: list[float] = Field(description="The chance that each residue's state is right.")


class ServerProgress(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    status: Status
    hits: int | None
    seconds: float | None
    cached: bool
    error: str | None
    remote: bool


class JobState(BaseModel):
    id: str
    status: Status
    kind: Literal["predict", "replay", "rank", "secondary"]
    name: str
    batch: str | None
    created: datetime
    finished: datetime | None
    error: str | None
    servers: dict[str, ServerProgress]
    sent_to: list[str] = Field(description="The hosts that the sequence was sent to.")
    verdict: str | None = Field(None, description="How far to trust the first model, in plain words.")
    reliable: bool | None = None
    best: dict[str, Any] | None = Field(None, description="Of the first model.")
    provisional: bool = Field(False, description="There is a ranking, but remote servers have yet to answer.")
    missing: dict[str, str] = Field({}, description="The servers, or ESM-2, that took no part, and why.")
    notes: list[str] = []

    @classmethod
    def of(cls, job: Job) -> "JobState":
        fields = {
            name: getattr(job, name)
            for name in ("id", "status", "kind", "name", "batch", "created", "finished", "error")
        }
        servers = {run.server: ServerProgress.model_validate(run) for run in job.servers}
        return cls(
            **fields,
            **job.report,
            servers=servers,
            sent_to=sorted({h for run in job.servers for h in run.sent_to.split()}),
        )


class JobPage(BaseModel):
    jobs: list[JobState]
    next: str | None = Field(description="Pass it as `cursor` for the next page.")


class Batch(BaseModel):
    id: str
    counts: dict[Status, int]
    jobs: list[JobState] = Field(description="In the order of submission.")


class ServerOffer(BaseModel):
    name: str
    remote: bool = Field(description="It sends the sequence to another machine.")
    host: str | None
    enabled: bool
    default: bool


class RankedModel(BaseModel):
    """A row of ranking.tsv; see docs/results.md for the other fields."""

    model_config = ConfigDict(extra="allow")

    rank: int
    score: float


class Ranking(BaseModel):
    model_config = ConfigDict(extra="allow")

    sequence: str
    notes: list[str]
    provenance: dict[str, Any]
    models: list[RankedModel] = Field(description="Best first.")
