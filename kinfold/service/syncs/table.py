"""A sync to a database: all of a job's rows at once, or none."""

from anyio import to_thread

from kinfold.integrations.sql import destination
from kinfold.integrations.sql.link import DatabaseLink
from kinfold.service.syncs.ledger import SyncLedger


async def write_table(ledger: SyncLedger, url: str, name: str) -> None:
    settings = ledger.tenant.backend.settings
    link = DatabaseLink(url, settings.allowed_hosts, settings.query_seconds)
    table = destination.results_table(name, ledger.tenant.pk)

    def write() -> None:
        ledger.refuse_older()
        if ledger.sync.dry_run:
            destination.check_table(link, table)
        else:
            destination.replace_rows(link, table, ledger.all_rows(), ledger.claim_table)
        ledger.finish_table()

    try:
        await to_thread.run_sync(write, abandon_on_cancel=True)
    finally:
        link.cut()  # after a cancellation, the thread is still at work
