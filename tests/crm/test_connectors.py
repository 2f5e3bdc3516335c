"""Each connector checks its own settings, with no service and no network."""

from typing import get_args

import pytest

from kinfold.errors import InvalidInput
from kinfold.integrations.providers import PROVIDERS
from kinfold.integrations.views import ConnectionChange, ConnectionRequest, Provider
from tests.crm.doubles import CLIENT

URL, ALLOWED = "http://127.0.0.1:1", {"127.0.0.1"}
CREDENTIALS = {"hubspot": {"access_token": "token"}, "salesforce": CLIENT}


def target_of(provider, **settings):
    usual = {"base_url": URL, "credentials": CREDENTIALS[provider], "match_on": "email"}
    request = ConnectionRequest(provider=provider, **usual | settings)
    return PROVIDERS[provider].new_target(request, ALLOWED)


def test_every_provider_has_a_connector():
    assert set(PROVIDERS) == set(get_args(Provider))


@pytest.mark.parametrize(
    ("provider", "settings", "words"),
    [
        ("hubspot", {"api_version": "v66.0"}, "looks like 2026-09"),
        ("salesforce", {"api_version": "2026-09"}, "looks like v66.0"),
        ("hubspot", {"create_missing": True}, "a unique field of your own"),
        ("hubspot", {"credentials": CLIENT}, "exactly: access_token; or client_id, client_secret,"),
        ("salesforce", {"credentials": {"client_id": "a"}}, "exactly: client_id, client_secret"),
        ("hubspot", {"fields": {"segment": "EMAIL"}}, "a CRM field of its own"),
    ],
)
def test_a_change_is_refused_as_a_new_connection_is(provider, settings, words):
    stored = target_of(provider)
    with pytest.raises(InvalidInput, match=words):
        target_of(provider, **settings)
    with pytest.raises(InvalidInput, match=words):
        PROVIDERS[provider].changed_target(stored, ConnectionChange(**settings), ALLOWED)


def test_salesforce_may_create_by_email():
    assert target_of("salesforce", create_missing=True).create_missing


def test_an_address_is_a_prefix_for_paths():
    assert target_of("hubspot", base_url=f"{URL}/").base_url == URL
    with pytest.raises(InvalidInput, match="ends before any"):
        target_of("salesforce", base_url=f"{URL}/?a")
