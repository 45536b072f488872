"""Settings, read from FOLDJURY_* environment variables."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FOLDJURY_", env_ignore_empty=True)

    home: Path = Field(default_factory=lambda: Path.home() / ".foldjury", description="The folder for all state.")
    library: str = Field("bundled", description="The template library's name.")
    esm: str = Field("facebook/esm2_t30_150M_UR50D", description="ESM-2: a Hugging Face name, a folder, or 'none'.")
    server_deadline: float = Field(900, gt=0, description="Seconds that one server may take on one query.")
