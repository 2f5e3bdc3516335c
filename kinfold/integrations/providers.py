"""The connector for each name in `Provider`."""

from kinfold.integrations.connector import Connector
from kinfold.integrations.crm import Crm
from kinfold.integrations.hubspot import HubSpot
from kinfold.integrations.salesforce import Salesforce
from kinfold.integrations.sql.connector import Sql
from kinfold.integrations.views import Provider

CRMS: dict[Provider, type[Crm]] = {"hubspot": HubSpot, "salesforce": Salesforce}
PROVIDERS: dict[Provider, type[Connector]] = {**CRMS, "sql": Sql}
