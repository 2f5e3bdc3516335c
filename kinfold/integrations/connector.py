"""How a provider checks a connection's settings, and the words that providers share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any, ClassVar

from kinfold.analysis.assignments import FIELDS
from kinfold.errors import InvalidInput
from kinfold.integrations.views import ConnectionChange, ConnectionRequest, Credentials, Target

# By the provider's field. None clears the field.
Values = Mapping[str, str | float | None]
NUMBERS = frozenset(field.name for field in FIELDS if field.dtype.is_float())  # others are text


@dataclass(frozen=True)
class Rejection:
    """Why one customer was not written."""

    code: str
    detail: str


def quoted(message: object) -> str:
    """The other side's own words, fit to be stored."""
    return "".join(it if it.isprintable() else " " for it in str(message)[:500])


class InvalidConnection(InvalidInput):
    def __init__(self, detail: str) -> None:
        super().__init__("invalid_connection", detail)


class Connector(ABC):
    """The class checks settings, and contacts nothing."""

    name: ClassVar[str]
    defaults: ClassVar[dict[str, Any]]
    credential_sets: ClassVar[tuple[set[str], ...]]

    @classmethod
    def new_target(cls, request: ConnectionRequest, allowed_hosts: Set[str]) -> Target:
        """The request with this provider's defaults filled in, or a refusal."""
        given = request.model_dump(exclude={"credentials"}, exclude_none=True)
        return cls._checked(cls.defaults | given, request.credentials, allowed_hosts)

    @classmethod
    def changed_target(
        cls, target: Target, change: ConnectionChange, allowed_hosts: Set[str]
    ) -> Target:
        """The target with the change applied, or a refusal."""
        given = change.model_dump(exclude={"credentials"}, exclude_none=True)
        return cls._checked(target.model_dump() | given, change.credentials, allowed_hosts)

    @classmethod
    def _checked(
        cls, settings: dict[str, Any], credentials: Credentials | None, allowed_hosts: Set[str]
    ) -> Target:
        if credentials:
            if set(credentials.model_dump(exclude_none=True)) not in cls.credential_sets:
                choices = "; or ".join(", ".join(sorted(names)) for names in cls.credential_sets)
                raise InvalidConnection(f"{cls.name}'s `credentials` are exactly: {choices}.")
            settings = cls.with_address(settings, credentials, allowed_hosts)
        target = Target.model_validate(settings)
        cls.check_target(target)
        return target

    @classmethod
    @abstractmethod
    def with_address(
        cls, settings: dict[str, Any], credentials: Credentials, allowed_hosts: Set[str]
    ) -> dict[str, Any]:
        """With the address that the credentials go to checked, and in the form that is stored."""

    @classmethod
    @abstractmethod
    def check_target(cls, target: Target) -> None:
        """Refuse settings that cannot work together."""
