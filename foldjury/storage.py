"""Dataclasses that hold arrays, as bytes: an .npz file with a JSON header. Reading one runs no code."""

import io
import json
import zipfile
import zlib
from dataclasses import fields
from functools import cache
from typing import Any, TypeVar

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from foldjury.errors import InputError

Stored = TypeVar("Stored")
MAX_UNPACKED = 500_000_000
ARRAY = "\0array"


def dump(value: Any, version: int) -> bytes:
    # One member for each type of number: there are hundreds of small arrays, and each member has its cost.
    pools: dict[str, list[np.ndarray]] = {}

    def plain(item: Any) -> Any:
        if isinstance(item, np.generic):
            return item.item()
        if not isinstance(item, np.ndarray):
            return {field.name: getattr(item, field.name) for field in fields(item)}
        pool = pools.setdefault(item.dtype.name, [])
        pool.append(item.ravel())
        return {ARRAY: [item.dtype.name, sum(map(len, pool)) - item.size, item.shape]}

    header = np.frombuffer(json.dumps(plain(value) | {"format": version}, default=plain).encode(), np.uint8)
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, parts in {"header": [header], **pools}.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, np.concatenate(parts))
    return file.getvalue()


@cache
def _adapter(kind: type) -> TypeAdapter:
    return TypeAdapter(list[kind], config=ConfigDict(arbitrary_types_allowed=True))  # type: ignore[valid-type]


def load(kind: type[Stored], data: bytes, version: int, title: str) -> Stored:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
                raise InputError(f"the {title} unpacks to over {MAX_UNPACKED // 10**6} MB")
        pools = dict(np.load(io.BytesIO(data)))

        def restore(item: dict[str, Any]) -> Any:
            if ARRAY not in item:
                return item
            name, start, shape = item[ARRAY]
            return pools[name][start : start + int(np.prod(shape))].reshape(shape)

        header = json.loads(pools["header"].tobytes(), object_hook=restore)
        if header.pop("format") > version:
            raise InputError(f"this {title} was stored by a later release: upgrade Foldjury to read it")
        # The first format of a server result had a member for each array.
        for i, hit in enumerate(header["hits"] if "pairs0" in pools else ()):
            hit.update(pairs=pools[f"pairs{i}"], backbone=pools[f"backbone{i}"])
        return _adapter(kind).validate_python([header])[0]  # type: ignore[arg-type]
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, LookupError, TypeError, EOFError, MemoryError) as error:
        raise InputError(f"this is not a Foldjury {title}, or it is damaged ({type(error).__name__})") from error
