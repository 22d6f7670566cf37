"""Frozen dataclasses to and from JSON, with every field's type checked on the way in."""

import dataclasses
import json
import math
import re
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from edgekit.runtime.errors import DataError, EdgekitError
from edgekit.runtime.files import read_up_to, write_bytes
from edgekit.runtime.names import unknown

T = TypeVar("T")

MAX_MB = 200
_TYPE_NAMES = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


class RecordError(EdgekitError):
    """Stored data doesn't have the expected form."""


def encode(record: Any) -> Any:
    """As `dataclasses.asdict`, without its deep copy of every number."""
    if dataclasses.is_dataclass(record):
        return {f.name: encode(getattr(record, f.name)) for f in dataclasses.fields(record)}
    if isinstance(record, dict):
        return {key: encode(value) for key, value in record.items()}
    if isinstance(record, tuple | list):
        return [value if type(value) is float else encode(value) for value in record]
    return record


def write(path: Path, record: Any) -> None:
    text = json.dumps(encode(record), ensure_ascii=False, indent=1)
    # A list of numbers goes on one line. No string can match: JSON escapes its line breaks.
    text = re.sub(r"\[\n[\s\d.,e+-]+\]", lambda numbers: "".join(numbers[0].split()), text)
    write_bytes(path, f"{text}\n".encode(errors="backslashreplace"))


def read(path: Path, kind: type[T], newest_format: int | None = None) -> T:
    """Read a JSON file as a `kind`. With `newest_format`, its `format` key must not be newer."""
    try:
        with path.open("rb") as file:
            document = json.loads(read_up_to(file, MAX_MB, str(path)))
        version = document.get("format") if isinstance(document, dict) else None
        if newest_format is None or not isinstance(version, int) or version <= newest_format:
            return decode(kind, document)
    except DataError as error:
        raise RecordError(str(error)) from None
    except (ValueError, RecursionError, RecordError) as error:
        raise RecordError(f"{path} is damaged ({error}): copy or make it again") from None
    raise RecordError(
        f"{path} has format {version}, and this edgekit reads up to {newest_format}: "
        "upgrade edgekit"
    )


def decode(kind: type[T], value: object, *, strict: bool = False) -> T:
    """Build a `kind` from parsed JSON or TOML. `strict` refuses keys that it doesn't have."""
    return cast(T, _decode(kind, value, "", strict))


def _decode(kind: Any, value: Any, where: str, strict: bool) -> Any:
    if kind in _TYPE_NAMES:
        if kind is float and type(value) is int and abs(value) < 2**63:
            return float(value)
        if type(value) is not kind or (kind is float and not math.isfinite(value)):
            raise _mismatch(where, _TYPE_NAMES[kind])
        return value
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (UnionType, Union):
        (present,) = (argument for argument in arguments if argument is not NoneType)
        return None if value is None else _decode(present, value, where, strict)
    if origin is Literal:
        if type(value) is not type(arguments[0]) or value not in arguments:
            raise _mismatch(where, " or ".join(map(repr, arguments)))
        return value
    if origin is tuple:
        if not isinstance(value, list | tuple):
            raise _mismatch(where, "a list")
        numbers = arguments[0] is float and {*map(type, value)} == {float}
        if numbers and math.isfinite(sum(value)):  # raw samples, by the thousand
            return tuple(value)
        return tuple(_decode(arguments[0], v, f"{where}[{i}]", strict) for i, v in enumerate(value))
    if not isinstance(value, dict):
        raise _mismatch(where, "a table of keys and values")
    if origin is dict:
        return {k: _decode(arguments[1], v, f"{where}.{k}", strict) for k, v in value.items()}
    return _decode_fields(kind, value, where, strict)


def _decode_fields(kind: Any, value: dict[str, Any], where: str, strict: bool) -> Any:
    hints = _hints(kind)
    if strict and (extra := sorted(value.keys() - hints.keys())):
        raise RecordError(unknown("key", extra[0], hints))
    values = {}
    for field in dataclasses.fields(kind):
        path = f"{where}.{field.name}".lstrip(".")
        if field.name in value:
            values[field.name] = _decode(hints[field.name], value[field.name], path, strict)
        elif field.default is field.default_factory is dataclasses.MISSING:
            raise RecordError(f"{path} is missing")
    try:
        return kind(**values)
    except ValueError as error:
        raise RecordError(f"{where}: {error}" if where else str(error)) from None


@cache
def _hints(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)


def _mismatch(where: str, wanted: str) -> RecordError:
    return RecordError(f"{where or 'the file'} must be {wanted}")
