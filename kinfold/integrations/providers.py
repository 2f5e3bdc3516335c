"""The connector for each name in `Provider`."""

from kinfold.integrations.connector import Connector
from kinfold.integrations.hubspot import HubSpot
from kinfold.integrations.salesforce import Salesforce
from kinfold.integrations.views import Provider

PROVIDERS: dict[Provider, type[Connector]] = {"hubspot": HubSpot, "salesforce": Salesforce}
