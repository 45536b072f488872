"""What the API takes and gives."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from foldjury.workers.tables import Job, Status

EXAMPLE = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"
Name = Annotated[str, Field(max_length=200)]
# SQLite keeps no time zone.
Time = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]


class ImportedFile(BaseModel):
    name: Name
    text: str = Field(description="An .hhr, BLAST XML or m8 result with alignments, or models as PDB or mmCIF.")


class JobRequest(BaseModel):
    # A misspelt "exclude" must not be ignored.
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"sequence": EXAMPLE, "name": "ubiquitin"}]}
    )

    sequence: str = Field(
        description="A bare sequence, one FASTA record, or an alignment whose first row is the query."
    )
    name: Name | None = None
    servers: list[Name] | None = Field(None, max_length=100, description="By default, the eight local servers.")
    network: Name | None = None
    exclude: list[Name] | None = Field(None, max_length=1_000_000, description="Template ids to hide, such as 1ubq_A.")
    imports: list[ImportedFile] = Field([], max_length=20, description="Each joins the job as one more server.")


class ServerProgress(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    status: Status
    hits: int | None
    seconds: float | None
    cached: bool
    error: str | None


class JobState(BaseModel):
    id: str
    status: Status
    kind: Literal["predict", "rank"]
    name: str
    created: Time
    finished: Time | None
    error: str | None
    servers: dict[str, ServerProgress]
    missing: dict[str, str] = Field({}, description="The servers, or ESM-2, that took no part, and why.")
    notes: list[str] = []

    @classmethod
    def of(cls, job: Job) -> "JobState":
        fields = {name: getattr(job, name) for name in ("id", "status", "kind", "name", "created", "finished", "error")}
        return cls(
            **fields, **job.report, servers={run.server: ServerProgress.model_validate(run) for run in job.servers}
        )


class RankedModel(BaseModel):
    """A row of ranking.tsv; see docs/results.md for the other fields."""

    model_config = ConfigDict(extra="allow")

    rank: int
    score: float


class Result(BaseModel):
    model_config = ConfigDict(extra="allow")

    sequence: str
    notes: list[str]
    provenance: dict[str, Any]
    models: list[RankedModel] = Field(description="Best first.")


class Problem(BaseModel):
    detail: str
