"""By which cells one customer's rows are found in each of a tenant's datasets."""

from collections import defaultdict

from sqlalchemy import ColumnElement, func

from kinfold.analysis.arrange import ids_to_erase
from kinfold.analysis.options import Options
from kinfold.service.backend import Tenant
from kinfold.service.datasets import service as datasets
from kinfold.store.models import Dataset, Job
from kinfold.tables.schema import Profile

Key = tuple[str, str]  # a column's name, and the value that marks the customer's rows


class CustomerKeys:
    """What a job has named for one dataset holds for all that appends have made from its upload."""

    def __init__(self, tenant: Tenant, customer_id: str) -> None:
        self._customer_id = customer_id
        self._as_main: defaultdict[str, set[Key]] = defaultdict(set)
        self._as_related: defaultdict[str, set[Key]] = defaultdict(set)
        with tenant.reading() as scope:
            jobs = scope.all(Job, Job.source.is_(None))
            stored = {dataset.id: dataset for dataset in scope.all(Dataset)}

        def family(id: str) -> str:
            return stored[id].origin if id in stored else id

        for job in jobs:
            options, main = Options.model_validate(job.options), stored.get(job.dataset_id)
            own = options.columns.customer_id
            self._as_main[family(job.dataset_id)].add((own or "", customer_id))
            if not options.related:
                continue
            with tenant.backend.scratch() as scratch:
                table = None
                if main and any(link.matches != own for link in options.related):
                    table = datasets.open_table(tenant.backend, main, scratch)
                found = ids_to_erase(options, table, customer_id)
            for id, link, ids in zip(job.related_dataset_ids, options.related, found, strict=True):
                self._as_related[family(id)] |= {(link.customer_id or "", it) for it in ids}

    def by_other_ids(self) -> ColumnElement[bool]:
        """The datasets that know the customer by something other than their id."""
        families = [
            family
            for family, keys in self._as_related.items()
            if any(value != self._customer_id for _, value in keys)
        ]
        return func.coalesce(Dataset.origin_id, Dataset.id).in_(families)

    def of(self, dataset: Dataset) -> list[Key]:
        profile, family = Profile.model_validate(dataset.profile), dataset.origin
        keys = self._as_main.get(family, set()) | self._as_related.get(family, set())
        # In a table of tickets, what was taken for the customer's id may be the ticket's.
        if family in self._as_main or family not in self._as_related:
            keys |= {(name, self._customer_id) for name in profile.having("customer_id")}
        names = {column.name for column in profile.columns}
        return sorted(key for key in keys if key[0] in names)
