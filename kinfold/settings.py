"""The KINFOLD_* environment variables."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from kinfold.errors import Misconfigured

# The table by which a database is known to be kinfold's own.
VERSION_TABLE = "kinfold_version"


class Settings(BaseSettings):
    """With nothing set, everything lives in `data_dir`."""

    model_config = SettingsConfigDict(env_prefix="KINFOLD_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Path("kinfold-data")
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    broker_prefix: str = "kinfold:"
    storage_url: str | None = None
    api_key: SecretStr | None = None
    secret_key: SecretStr | None = None
    allowed_hosts: Annotated[frozenset[str], NoDecode] = frozenset()

    job_seconds: float = Field(default=3600, gt=0)
    job_memory_mb: int = Field(default=8192, gt=0)
    job_attempts: int = Field(default=3, gt=0)
    query_seconds: float = Field(default=1800, gt=0)
    query_mb: float = Field(default=4096, gt=0)
    lease_seconds: float = Field(default=30, gt=0)
    max_queued_jobs: int = Field(default=1000, gt=0)
    requests_per_second: float = Field(default=2000, gt=0)
    retention_days: float | None = Field(default=None, gt=0)
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split_hosts(cls, hosts: Any) -> Any:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @model_validator(mode="after")
    def _share_the_database(self) -> Self:
        if self.broker_url and not self.database_url:
            raise ValueError(
                "KINFOLD_BROKER_URL needs KINFOLD_DATABASE_URL: workers find their jobs there"
            )
        return self

    @property
    def embedded(self) -> bool:
        """Whether `kinfold serve` migrates the database and runs the workers itself."""
        return self.broker_url is None


def load_settings() -> Settings:
    """Read the environment. A refusal names the variable but never its value."""
    try:
        return Settings()
    except ValidationError as error:
        faults = [
            "".join(f"KINFOLD_{name}: ".upper() for name in fault["loc"][:1]) + fault["msg"]
            for fault in error.errors()
        ]
        raise Misconfigured("bad_setting", "; ".join(faults)) from None
