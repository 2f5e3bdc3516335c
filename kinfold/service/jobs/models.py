"""Fitted models, from the blob store."""

from functools import lru_cache
from typing import TYPE_CHECKING

from kinfold.service import storage
from kinfold.service.backend import Backend
from kinfold.store.models import Job

if TYPE_CHECKING:
    from kinfold.analysis.model import Model


def stage_model(backend: Backend, model: "Model") -> str:
    """Store it as a blob for a job's row to adopt."""
    from kinfold.analysis.saved.archive import save_model

    with backend.scratch() as scratch:
        with (scratch / "model.npz").open("wb") as file:
            save_model(model, file)
        return storage.stage(backend, scratch / "model.npz")


def load_model(backend: Backend, job: Job) -> "Model":
    assert job.model_blob, "only a segmentation that succeeded has a model"
    return load_blob(backend, job.model_blob)


@lru_cache(maxsize=16)
def load_blob(backend: Backend, blob: str) -> "Model":
    """Blobs never change, so a cached one is never stale."""
    # Imported late: an API that never scores need not load numba.
    from kinfold.analysis.saved import archive

    with backend.scratch() as scratch, backend.blobs.fetch(blob, scratch).open("rb") as file:
        return archive.load_model(file)
