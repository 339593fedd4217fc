"""Reading a JSON file into a declared shape, with one sentence for whatever is wrong."""

import json
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from pydantic_core import to_json

from ..errors import UserError
from ..files import PathLike, write_text

#: A project of a thousand sections takes about 10 MB.
MAX_BYTES = 64_000_000

T = TypeVar("T")
_adapter: Callable[[Any], TypeAdapter] = cache(TypeAdapter)
_NUMBERS = re.compile(r"\[\n([-+.,\de\s]+)\]")  # a line break cannot be inside a string


class Record(BaseModel):
    """An immutable part of a JSON file."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    def but(self, **changes: Any) -> Self:
        """A checked copy with some fields changed."""
        try:
            return type(self)(**{**vars(self), **changes})
        except ValidationError as error:
            raise UserError(f"That value cannot be used: {_explain(error)}.") from error


def read_json(path: PathLike, shape: type[T], what: str) -> T:
    """Read `path` as `shape`. `what` names the expected kind of file, as in "a pattern"."""
    path = Path(path).expanduser()
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is over {MAX_BYTES // 10**6} MB, too large for {what}.")
        content = path.read_bytes()  # PowerShell's ">" writes UTF-16
        return _adapter(shape).validate_json(content.decode(json.detect_encoding(content)))
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text: save {what} as UTF-8 JSON.") from error
    except ValidationError as error:
        raise UserError(f"{path} is not {what}: {_explain(error)}.") from error


def to_text(content: Any) -> str:
    """Records, dataclasses or plain values as JSON, with each list of numbers on one line."""
    text = to_json(content, indent=1, ensure_ascii=True).decode()
    return _NUMBERS.sub(lambda found: "[" + " ".join(found[1].split()) + "]", text)


def write_json(path: PathLike, content: Any, overwrite: bool = False) -> None:
    write_text(path, to_text(content) + "\n", overwrite)


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    reason = first["msg"].removeprefix("Value error, ").rstrip(".")
    return ".".join(map(str, first["loc"])) + ": " * bool(first["loc"]) + reason
