"""What the service asks of a provider: to check a connection's settings, and to write to it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Set
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, ClassVar, Self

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


class InvalidConnection(InvalidInput):
    def __init__(self, detail: str) -> None:
        super().__init__("invalid_connection", detail)


class Connector(ABC):
    """The class checks settings and contacts nothing. An instance serves one turn of one sync."""

    name: ClassVar[str]
    batch_size: ClassVar[int]
    defaults: ClassVar[dict[str, Any]]
    credential_sets: ClassVar[tuple[set[str], ...]]
    target: Target

    @classmethod
    def new_target(cls, request: ConnectionRequest, allowed_hosts: Set[str]) -> Target:
        """The request with this provider's defaults filled in, or a refusal."""
        given = request.model_dump(exclude={"credentials"}, exclude_none=True)
        target = Target.model_validate(cls.with_address(cls.defaults | given, allowed_hosts))
        cls.check_target(target)
        cls.check_credentials(request.credentials, allowed_hosts)
        return target

    @classmethod
    def changed_target(
        cls, target: Target, change: ConnectionChange, allowed_hosts: Set[str]
    ) -> Target:
        """The target with the change applied, or a refusal."""
        given = change.model_dump(exclude={"credentials"}, exclude_none=True)
        target = Target.model_validate(target.model_dump() | given)
        cls.check_target(target)
        if change.credentials:
            cls.check_credentials(change.credentials, allowed_hosts)
        return target

    @classmethod
    @abstractmethod
    def with_address(cls, settings: dict[str, Any], allowed_hosts: Set[str]) -> dict[str, Any]:
        """A new connection's settings, with its address checked and in the form that is stored."""

    @classmethod
    def check_target(cls, target: Target) -> None:
        """Refuse settings that cannot work together."""
        names = [name.lower() for name in (target.match_on, *target.fields.values())]
        if len(set(names)) < len(names):
            raise InvalidConnection(
                "Give each of `fields` a CRM field of its own, other than `match_on`."
            )

    @classmethod
    def check_credentials(cls, credentials: Credentials, allowed_hosts: Set[str]) -> None:
        """`allowed_hosts` is for a provider whose credentials hold an address."""
        if set(credentials.model_dump(exclude_none=True)) not in cls.credential_sets:
            choices = "; or ".join(", ".join(sorted(names)) for names in cls.credential_sets)
            raise InvalidConnection(f"{cls.name}'s `credentials` are exactly: {choices}.")

    @classmethod
    @abstractmethod
    def open(
        cls, target: Target, credentials: Credentials, allowed_hosts: Set[str]
    ) -> AbstractAsyncContextManager[Self]:
        """An instance, whose sockets are closed when the block ends."""

    @abstractmethod
    async def prepare(self, *, dry_run: bool) -> None:
        """Refuse a mapping that cannot work, before any record is touched."""

    @abstractmethod
    async def find(self, customers: list[str]) -> dict[str, str | Rejection]:
        """The record id of each customer who has a record."""

    @abstractmethod
    async def update(self, records: Mapping[str, Values]) -> dict[str, Rejection]:
        """Write by record id, and return the failures."""

    @abstractmethod
    async def create(self, customers: Mapping[str, Values]) -> dict[str, Rejection]:
        """Upsert by customer id, so that a repeat makes no duplicate. Returns the failures."""
