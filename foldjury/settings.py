"""Settings, read from FOLDJURY_* environment variables."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, FilePath, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from foldjury.errors import InputError

Url = Annotated[str, Field(pattern=r"^https?://[^/\s@]+(/\S*)?$"), AfterValidator(lambda url: url.rstrip("/"))]


class Settings(BaseSettings):
    """Each is described in docs/settings.md."""

    model_config = SettingsConfigDict(env_prefix="FOLDJURY_", env_ignore_empty=True)

    home: Path = Path("~/.foldjury")
    library: str | None = None
    esm: str = "facebook/esm2_t30_150M_UR50D"
    sequence_database: FilePath | None = None
    servers: str = "local"
    server_deadline: float = Field(900, gt=0, le=1e6)
    scope_url: str = "https://scop.berkeley.edu/downloads"
    cath_url: str = "https://download.cathdb.info/cath/releases/latest-release"

    remote: str = ""
    remote_deadline: float = Field(1800, gt=0, le=1e6)
    remote_pace: float = Field(1, gt=0, le=100)
    contact: str = Field("", pattern=r"^[ -~]*$")
    colabfold_url: Url = "https://api.colabfold.com"
    hmmer_url: Url = "https://www.ebi.ac.uk/Tools/hmmer/api/v1"
    foldseek_url: Url = "https://search.foldseek.com/api"
    prostt5_url: Url = "https://3di.foldseek.com"
    rcsb_url: Url = "https://search.rcsb.org/rcsbsearch/v2"
    swissmodel_url: Url = "https://swissmodel.expasy.org"
    swissmodel_token: SecretStr | None = None
    esmatlas_url: Url = "https://api.esmatlas.com"
    alphafold_url: Url = "https://alphafold.ebi.ac.uk/api"
    pdb_url: Url = "https://files.wwpdb.org/pub/pdb/data/structures/divided/mmCIF"
    peer_url: Url | None = None
    peer_key: SecretStr | None = None
    peer_server: str = "contacts"

    database_url: SecretStr | None = None
    url: Url | None = None
    public: bool = False
    retention_days: float | None = Field(None, gt=0, le=1e5)
    cache_megabytes: int = Field(2000, ge=0)
    max_batch: int = Field(1000, ge=1)
    max_queued: int = Field(10_000, ge=1)
    submissions_per_minute: int = Field(600, ge=1)

    @property
    def enabled_remote(self) -> set[str]:
        return {name.strip().lower() for name in self.remote.split(",")} - {""}

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        problems = (f"FOLDJURY_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise InputError("; ".join(problems)) from error
