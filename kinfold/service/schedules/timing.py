"""When a cron expression is next due."""

from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from kinfold.errors import InvalidInput

_zones = cache(available_timezones)


def next_due(cron: str, timezone: str, after: float) -> float:
    """Both times are seconds since 1970."""
    if timezone not in _zones():
        raise InvalidInput(
            "invalid_timezone", "`timezone` must be a name such as UTC or Europe/Berlin."
        )
    try:
        # The library also takes six, but programs disagree on which one is the extra.
        if len(cron.split()) != 5:
            raise CronSimError("It needs five fields")
        return next(CronSim(cron, datetime.fromtimestamp(after, ZoneInfo(timezone)))).timestamp()
    except (CronSimError, ValueError, StopIteration) as error:
        raise InvalidInput(
            "invalid_cron",
            f"`cron`: {error if isinstance(error, CronSimError) else 'It is never due'}. Give the "
            "minute, hour, day of the month, month and day of the week, such as `0 6 1 * *`.",
        ) from None
