"""Examples of campaigns."""

from .analysis import JOB_ID, NOW, Example

CAMPAIGN_ID = "campaign_5d1c7b20e9a84f36c07b91e2"

_RESULT = {
    "verdict": "worked",
    "churn": {"treated": 0.071, "control": 0.132, "effect": -0.06, "low": -0.085, "high": -0.035},
    "customers_kept": {"effect": 192.0, "low": 112.0, "high": 272.0},
    "value": {"effect": 18400.0, "low": 6100.0, "high": 30700.0},
    "members": 4000,
}
NEW_CAMPAIGN: Example = {
    "id": CAMPAIGN_ID,
    "name": "Spring calls",
    "series": "monthly",
    "job_id": JOB_ID,
    "starts_on": "2027-01-01",
    "horizon_days": 90,
    "treated": 3200,
    "control": 800,
    "expected_churn": 0.128,
    "smallest_effect": 0.036,
    "warnings": [],
    "result": {"verdict": "too_early"},
    "result_job_id": None,
    "created_at": NOW,
}
BY_SCHEMA: dict[str, Example] = {
    "CampaignRequest": {"job_id": JOB_ID, "name": "Spring calls", "limit": 4000},
    "CampaignView": NEW_CAMPAIGN
    | {
        "result": _RESULT | {"days": 90, "segments": [_RESULT | {"segment": "s1"}]},
        "result_job_id": "job_c41e09b7a2d65f8031be7a94",
    },
}
