"""What HubSpot and Salesforce have in common: paced, authorised calls, and matching records."""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping, Set
from contextlib import aclosing, asynccontextmanager
from typing import Any, ClassVar, Self

import anyio

from kinfold.errors import InvalidInput, KinfoldError
from kinfold.integrations import addresses
from kinfold.integrations.connector import Connector, InvalidConnection, Rejection, Values
from kinfold.integrations.outbound import Answer, Outbound
from kinfold.integrations.retries import TryLater
from kinfold.integrations.views import Credentials, Target
from kinfold.tables.values.ids import EMAIL

# Salesforce runs the org's triggers before it answers.
_CALL_SECONDS = 120
# Waited out in place. Together they outlast HubSpot's ten-second window.
_SHORT_GAPS = (0.5, 1, 2, 4, 8)
_LOCKED, _LOCKED_SECONDS = 423, 2
_PASSING = (408, _LOCKED, 429, 477)


def match(
    customers: Iterable[str], records: Iterable[tuple[str, str]], *, ignore_case: bool
) -> dict[str, str | Rejection]:
    """Pair customers with (matched value, record id). CRMs search regardless of case."""
    alike = defaultdict(set)
    for value, record_id in records:
        alike[value.lower()].add((value, record_id))
    found: dict[str, str | Rejection] = {}
    for customer in customers:
        if candidates := alike.get(customer.lower()):
            any_case = ignore_case or re.fullmatch(EMAIL, customer)
            same = [id for value, id in candidates if any_case or value == customer]
            unclear = "Several records have this id, or one has it in another letter case."
            found[customer] = same[0] if len(same) == 1 else Rejection("ambiguous_match", unclear)
    return found


class Crm(Connector):
    """An account behind an HTTP API that takes a bearer token. An instance serves a sync's turn."""

    batch_size: ClassVar[int]
    api_version_form: ClassVar[re.Pattern[str]]

    def __init__(self, target: Target, credentials: Credentials, outbound: Outbound) -> None:
        self.target = target
        self._credentials = credentials
        self._outbound = outbound
        self._token = credentials.access_token
        self._next_call = 0.0

    @classmethod
    def with_address(
        cls, settings: dict[str, Any], credentials: Credentials, allowed_hosts: Set[str]
    ) -> dict[str, Any]:
        if "match_on" not in settings:
            raise InvalidInput(
                "invalid_request",
                "`match_on` is required: the CRM field that holds `customer_id`, or `id`.",
            )
        url = settings["base_url"]
        addresses.check_url(url, allowed_hosts)
        if {"?", "#"} & set(url):
            raise InvalidConnection("`base_url` ends before any ? or #.")
        return settings | {"base_url": url.rstrip("/")}

    @classmethod
    def check_target(cls, target: Target) -> None:
        names = [name.lower() for name in (target.match_on, *target.fields.values())]
        if len(set(names)) < len(names):
            raise InvalidConnection(
                "Give each of `fields` a CRM field of its own, other than `match_on`."
            )
        if "." in target.object_type:
            raise InvalidConnection("A CRM's `object_type` has no dot.")
        if not cls.api_version_form.fullmatch(target.api_version or ""):
            usual = cls.defaults["api_version"]
            raise InvalidConnection(f"This provider's `api_version` looks like {usual}.")
        if target.create_missing and not cls.can_create(target):
            raise InvalidConnection(
                "`create_missing` needs `match_on` to be a unique field of your own."
            )

    @classmethod
    def can_create(cls, target: Target) -> bool:
        """Whether a record can be upserted by `match_on`. A record id is the CRM's to give."""
        return not target.by_record_id

    @classmethod
    @asynccontextmanager
    async def open(
        cls, target: Target, credentials: Credentials, allowed_hosts: Set[str]
    ) -> AsyncIterator[Self]:
        async with aclosing(Outbound(allowed_hosts, _CALL_SECONDS)) as outbound:
            yield cls(target, credentials, outbound)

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

    @abstractmethod
    def token_path(self) -> str: ...

    @abstractmethod
    def quota_spent(self, answer: Answer) -> bool: ...

    @abstractmethod
    def complaint(self, answer: Answer) -> str:
        """The message in an answer that refuses a call."""

    async def call(
        self, method: str, path: str, *, also: Iterable[int] = (), **parts: Any
    ) -> Answer:
        """An answer that succeeded or whose status is in `also`."""
        for _ in range(2):
            self._token = self._token or await self._new_token()
            headers = {"Authorization": f"Bearer {self._token}"} | parts.get("headers", {})
            answer = await self._send(method, path, **parts | {"headers": headers})
            if 200 <= answer.status < 300 or answer.status in also:
                return answer
            if answer.status != 401:
                raise KinfoldError(
                    "crm_refused",
                    f"{self.name} answered {answer.status} to {path}. Check the connection's "
                    f"address, object type, version and permissions. {self.complaint(answer)}",
                )
            self._token = None
        raise self._credentials_refused()

    def unusable(self, problems: list[str]) -> KinfoldError:
        return KinfoldError(
            "crm_fields_unusable",
            f"On {self.name}'s {self.target.object_type}: {'; '.join(problems)}. "
            "Change that there, or map other fields.",
        )

    def _credentials_refused(self) -> KinfoldError:
        return KinfoldError(
            "credentials_refused",
            f"{self.name} refused the credentials. PATCH the connection with new ones and sync "
            "again; what has been written is not sent twice.",
        )

    async def _new_token(self) -> str:
        form = self._credentials.model_dump(exclude_none=True)
        if "client_id" in form:
            grant = "refresh_token" if "refresh_token" in form else "client_credentials"
            answer = await self._send("POST", self.token_path(), data=form | {"grant_type": grant})
            if answer.status == 200:
                return str(answer.document["access_token"])
        raise self._credentials_refused()

    async def _send(self, method: str, path: str, **parts: Any) -> Answer:
        """Brief trouble is waited out here; anything longer gives the worker's place back."""
        gaps = iter(_SHORT_GAPS)
        while True:
            await anyio.sleep_until(self._next_call)
            assert self.target.requests_per_second, "every CRM has a default"
            self._next_call = anyio.current_time() + 1 / self.target.requests_per_second
            answer = await self._outbound.send(method, self.target.base_url + path, **parts)
            asked = max(answer.retry_after, _LOCKED_SECONDS if answer.status == _LOCKED else 0)
            if self.quota_spent(answer):
                detail = f"The account's daily quota of {self.name} calls is used up."
                raise TryLater("crm_quota_spent", detail, retry_after=asked)
            if answer.status < 500 and answer.status not in _PASSING:
                return answer
            gap = next(gaps, None)
            if gap is None or asked > max(_SHORT_GAPS):
                detail = f"{self.name} answered {answer.status}."
                raise TryLater("crm_unavailable", detail, retry_after=asked)
            await anyio.sleep(max(gap, asked))
