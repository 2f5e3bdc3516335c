"""Examples for webhooks, connections, syncs, schedules and the feed, by the name of their schema.

Their addresses are loopback, so that sending one as it stands reaches nobody.
"""

from .analysis import ASSIGNMENT, CUSTOMER_ID, JOB_ID, LATER, NOW, Example

IDS = {
    "webhook_id": "webhook_5a0e7c31d9b84f62a7c5e019",
    "delivery_id": "delivery_c84f2a6b1e3d4970b5a8d62e",
    "connection_id": "connection_71b9d0e4f6a24c83905e3b7d",
    "sync_id": "sync_e3a57f08c2b14d96a41c8f65",
    "schedule_id": "schedule_9c41f7a2d0e35b68c17e4a05",
}

_SUBSCRIPTION: Example = {
    "url": "http://127.0.0.1:9000/hooks/kinfold",
    "events": ["job.succeeded", "job.failed"],
}
_WEBHOOK = _SUBSCRIPTION | {
    "id": IDS["webhook_id"],
    "timeout_seconds": 15,
    "enabled": True,
    "created_at": NOW,
}
_DELIVERY: Example = {
    "id": IDS["delivery_id"],
    "status": "succeeded",
    "event": {
        "type": "job.succeeded",
        "timestamp": LATER,
        "data": {"id": JOB_ID, "status": "succeeded", "series": "monthly", "customers": 5000},
    },
    "attempts": [{"at": LATER, "seconds": 0.04, "response_status": 204, "error": None}],
    "next_attempt_at": None,
    "created_at": LATER,
    "finished_at": LATER,
}
QUEUED_DELIVERY = _DELIVERY | {"status": "queued", "next_attempt_at": LATER, "finished_at": None}

_ACCOUNT: Example = {
    "provider": "hubspot",
    "base_url": "http://127.0.0.1:9001",
    "match_on": "customer_number",
    "series": ["monthly"],
}
_SYNC_REQUEST: Example = {"connection_id": IDS["connection_id"], "job_id": JOB_ID, "dry_run": True}
QUEUED_SYNC = _SYNC_REQUEST | {
    "id": IDS["sync_id"],
    "resend": False,
    "overwrite_newer": False,
    "status": "queued",
    "total": 5000,
    "succeeded": 0,
    "failed": 0,
    "unchanged": 0,
    "error": None,
    "next_attempt_at": NOW,
    "created_at": NOW,
    "finished_at": None,
}
_ENDED_SYNC = QUEUED_SYNC | {"next_attempt_at": None, "finished_at": LATER}
CANCELED_SYNC = _ENDED_SYNC | {"status": "canceled"}

_SCHEDULE: Example = {
    "connection_id": IDS["connection_id"],
    "queries": ["SELECT * FROM subscriptions", "SELECT customer_id, day FROM logins"],
    "cron": "0 6 1 * *",
    "timezone": "Europe/Berlin",
    "series": "monthly",
    "options": {"n_segments": 6},
}

BY_SCHEMA: dict[str, Example] = {
    "WebhookRequest": _SUBSCRIPTION,
    "WebhookChange": {"timeout_seconds": 15},
    "WebhookView": _WEBHOOK,
    "WebhookWithSecret": _WEBHOOK | {"secret": "whsec_ZXhhbXBsZQ=="},
    "DeliveryView": _DELIVERY,
    "ConnectionRequest": _ACCOUNT | {"credentials": {"access_token": "your-token"}},
    "ConnectionChange": {"credentials": {"access_token": "your-new-token"}},
    "ConnectionView": _ACCOUNT
    | {
        "id": IDS["connection_id"],
        "object_type": "contacts",
        "fields": {"segment": "kinfold_segment", "churn_risk": "kinfold_churn_risk"},
        "create_missing": False,
        "api_version": "2026-09",
        "requests_per_second": 9,
        "created_at": NOW,
    },
    "SyncRequest": _SYNC_REQUEST,
    "SyncView": _ENDED_SYNC | {"status": "succeeded", "succeeded": 4999, "failed": 1},
    "ScheduleRequest": _SCHEDULE,
    "ScheduleChange": {"enabled": False},
    "ScheduleView": _SCHEDULE
    | {
        "id": IDS["schedule_id"],
        "enabled": True,
        "next_run_at": LATER,
        "last_job_id": JOB_ID,
        "created_at": NOW,
    },
    "FailedRecord": {
        "customer_id": CUSTOMER_ID,
        "code": "record_not_found",
        "detail": "The CRM has no record with this id in `match_on`.",
    },
    "Changes": {
        "job_id": JOB_ID,
        "reset": False,
        "items": [ASSIGNMENT],
        "removed": ["C00000007"],
        "next_cursor": "12-48213-0-0-0",
        "has_more": False,
    },
}
