"""A model as arrays plus JSON in one `.npz` file. Opening one runs no code from it."""

import json
import zipfile
from typing import BinaryIO

import numpy as np

from kinfold.analysis.model import Model
from kinfold.analysis.saved.codecs import Arrays
from kinfold.analysis.saved.format import FORMAT, MODEL
from kinfold.errors import Misconfigured

_INDEX = "index"


def save_model(model: Model, file: BinaryIO) -> None:
    arrays: Arrays = {}
    index = json.dumps({"format": FORMAT, "root": MODEL.dump(model, arrays)})
    arrays[_INDEX] = np.frombuffer(index.encode(), np.uint8)
    np.savez(file, allow_pickle=False, **arrays)


def load_model(file: BinaryIO) -> Model:
    """Open a model of this format or any earlier one. `file` must be seekable."""
    try:
        with np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        index = json.loads(arrays[_INDEX].tobytes())
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
        raise Misconfigured(
            "model_damaged", "The saved model is damaged. Restore it, or run its job again."
        ) from error
    if index["format"] > FORMAT:
        raise Misconfigured(
            "model_too_new", "The model was saved by a later version. Upgrade kinfold to open it."
        )
    model: Model = MODEL.load(index["root"], arrays)
    return model
