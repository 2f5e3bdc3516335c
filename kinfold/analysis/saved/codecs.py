"""The kinds of value in a saved model, and how each becomes JSON and arrays and back."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import polars as pl
from pydantic import BaseModel

Arrays = dict[str, Any]  # the file's arrays, by the names under which the JSON refers to them


class Codec(Protocol):
    """None is never passed: it is stored as null, whatever the kind."""

    def dump(self, value: Any, arrays: Arrays) -> Any: ...
    def load(self, stored: Any, arrays: Arrays) -> Any: ...


def dump(codec: Codec, value: Any, arrays: Arrays) -> Any:
    return None if value is None else codec.dump(value, arrays)


def load(codec: Codec, stored: Any, arrays: Arrays) -> Any:
    return None if stored is None else codec.load(stored, arrays)


class Plain:
    """Whatever JSON holds as it is."""

    def dump(self, value: Any, arrays: Arrays) -> Any:
        return value.item() if isinstance(value, np.generic) else value

    def load(self, stored: Any, arrays: Arrays) -> Any:
        return stored


class Array:
    def dump(self, value: Any, arrays: Arrays) -> Any:
        arrays[name := str(len(arrays))] = value
        return name

    def load(self, stored: Any, arrays: Arrays) -> Any:
        return arrays[stored]


class Frame(Array):
    """As the bytes of a Parquet file."""

    def dump(self, value: pl.DataFrame, arrays: Arrays) -> Any:
        value.write_parquet(buffer := io.BytesIO())
        return super().dump(np.frombuffer(buffer.getvalue(), np.uint8), arrays)

    def load(self, stored: Any, arrays: Arrays) -> Any:
        return pl.read_parquet(arrays[stored].tobytes())


@dataclass(frozen=True)
class Document:
    """One of the API's documents, whose field names are public and so do not change."""

    model: type[BaseModel]

    def dump(self, value: BaseModel, arrays: Arrays) -> Any:
        return value.model_dump(mode="json")

    def load(self, stored: Any, arrays: Arrays) -> Any:
        return self.model.model_validate(stored)


@dataclass(frozen=True)
class Tuple:
    item: Codec

    def dump(self, value: Any, arrays: Arrays) -> Any:
        return [dump(self.item, one, arrays) for one in value]

    def load(self, stored: Any, arrays: Arrays) -> Any:
        return tuple(load(self.item, one, arrays) for one in stored)


@dataclass(frozen=True)
class Keyed:
    """A dictionary with text keys."""

    item: Codec

    def dump(self, value: Any, arrays: Arrays) -> Any:
        return {key: dump(self.item, one, arrays) for key, one in value.items()}

    def load(self, stored: Any, arrays: Arrays) -> Any:
        return {key: load(self.item, one, arrays) for key, one in stored.items()}


@dataclass(frozen=True)
class Struct:
    """An object with named fields. A field that an older file lacks takes its default."""

    name: str  # in the file
    holder: Callable[..., Any]  # the class that holds it in memory
    fields: Mapping[str, Codec]  # by their names in the file
    attributes: Mapping[str, str] = field(default_factory=dict)  # where the class says otherwise

    def attribute(self, name: str) -> str:
        return self.attributes.get(name, name)

    def dump(self, value: Any, arrays: Arrays) -> Any:
        fields = {
            name: dump(codec, getattr(value, self.attribute(name)), arrays)
            for name, codec in self.fields.items()
        }
        return {"class": self.name, "fields": fields}

    def load(self, stored: Any, arrays: Arrays) -> Any:
        given = {
            self.attribute(name): load(self.fields[name], value, arrays)
            for name, value in stored["fields"].items()
        }
        return self.holder(**given)


class OneOf:
    def __init__(self, *choices: Struct) -> None:
        self.choices = choices

    def dump(self, value: Any, arrays: Arrays) -> Any:
        return next(it for it in self.choices if it.holder is type(value)).dump(value, arrays)

    def load(self, stored: Any, arrays: Arrays) -> Any:
        return next(it for it in self.choices if it.name == stored["class"]).load(stored, arrays)
