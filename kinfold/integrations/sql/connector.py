"""The settings of a connection to a database."""

import re
from collections.abc import Set
from typing import Any, ClassVar

from kinfold.integrations.connector import Connector, InvalidConnection
from kinfold.integrations.sql.address import check_address
from kinfold.integrations.views import Credentials, Target

_TABLE = re.compile(r"([\w-]{1,63}\.)?[\w-]{1,63}")
_FOR_A_CRM = ("fields", "create_missing", "api_version", "requests_per_second")


class Sql(Connector):
    name = "A database"
    defaults: ClassVar = {"object_type": "kinfold_results", "match_on": "customer_id", "fields": {}}
    credential_sets = ({"url"},)

    @classmethod
    def with_address(
        cls, settings: dict[str, Any], credentials: Credentials, allowed_hosts: Set[str]
    ) -> dict[str, Any]:
        return settings | {"base_url": check_address(str(credentials.url), allowed_hosts).shown}

    @classmethod
    def check_target(cls, target: Target) -> None:
        if target.match_on != "customer_id" or any(getattr(target, it) for it in _FOR_A_CRM):
            raise InvalidConnection(
                "A database gets a table with every field, so leave out `match_on`, "
                f"{', '.join(f'`{name}`' for name in _FOR_A_CRM)}."
            )
        if not _TABLE.fullmatch(target.object_type):
            raise InvalidConnection(
                "`object_type` is `table` or `schema.table`, each of at most 63 characters."
            )
