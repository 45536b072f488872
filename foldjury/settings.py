"""Settings, read from FOLDJURY_* environment variables."""

from pathlib import Path
from typing import Any

from pydantic import Field, FilePath, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from foldjury.errors import InputError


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

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        problems = (f"FOLDJURY_{str(e['loc'][0]).upper()}={e['input']}: {e['msg']}" for e in error.errors())
        raise InputError("; ".join(problems)) from error
