"""The arrays of a command line: .npy and .npz files in, and an .npz file out."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from convopt.errors import Error
from convopt.ports import Array
from convopt.tools.shell import write_atomically


def _load(path: str) -> Array | dict[str, Array]:
    try:
        loaded = np.load(path, allow_pickle=False)
        return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, EOFError, BadZipFile, MemoryError):
        raise Error(f"{path} is not an .npy or .npz file of numbers") from None


def _number(text: str) -> Any:
    """As Python's own type, which a port converts to whatever it holds."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return None


def split_name(argument: str, names: Sequence[str]) -> tuple[str, str | None]:
    """The two parts of `NAME[=FILE]`, either of which may hold a `=`.

    Where several of `names` fit, the first whose file exists is meant, or else the longest.
    """
    fitting = sorted((name for name in names if f"{argument}=".startswith(f"{name}=")), key=len)
    paths = {name: argument[len(name) + 1 :] for name in fitting or argument.split("=")[:1]}
    name = next((name for name, path in paths.items() if os.path.exists(path)), list(paths)[-1])
    return name, None if name == argument else paths[name]


def read_inputs(arguments: Sequence[str], names: Sequence[str]) -> dict[str, Array]:
    """From `NAME=X.npy` or `NAME=3`, `X.npy` in order, and archives with NAME or input_0, ..."""
    listed = f"the inputs are {', '.join(names) or 'none'}"
    named: dict[str, Array] = {}
    unnamed: list[Array] = []
    for argument in arguments:
        is_path = "=" not in argument or os.path.exists(argument)
        name, path = ("", argument) if is_path else split_name(argument, names)
        if not is_path and name not in names:
            raise Error(f"'{name}' is no input; {listed}")
        if not path:
            raise Error(f"'{name}' needs a file, as in {name}=X.npy")
        if name and not os.path.exists(path) and (number := _number(path)) is not None:
            named[name] = number
        elif isinstance(loaded := _load(path), dict):
            keys = {f"input_{n}": name for n, name in enumerate(names)} | dict(zip(names, names))
            if not keys.keys() & loaded.keys():
                raise Error(f"{path} holds {', '.join(loaded) or 'nothing'}, but {listed}")
            named |= {name: loaded[key] for key, name in keys.items() if key in loaded}
        elif name:
            named[name] = loaded
        else:
            unnamed.append(loaded)
    free = [name for name in names if name not in named]
    if len(unnamed) > len(free):
        raise Error(f"{len(named) + len(unnamed)} arrays are too many; {listed}")
    return named | dict(zip(free, unnamed))


def as_arrays(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    """A result of onnxruntime may be a sequence, a map, strings or nothing."""
    if isinstance(value, list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from as_arrays(f"{name}.{key}", item)
    elif value is not None:
        array = np.asarray(value)
        yield name, array.astype(str) if array.dtype == object else array


def write_arrays(path: str, arrays: Mapping[str, Array]) -> None:
    # Not `np.savez`, which would take an array called "file" for its own argument.
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
    write_atomically(path, buffer.getvalue())
