"""A digest of a function and of everything that it refers to, which is the same in every process.

The user's own code counts by its instructions, so comments and line numbers do not matter. A library counts by its
version. In doubt the digest changes: that costs time, whereas a missed change gives wrong results.
"""

import copyreg
import dis
import functools
import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module, metadata
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

import mmreport
from mmreport.errors import ModelError
from mmreport.replicate.parcel import is_users

_FOUNDATIONS = ("formulaic", "nlopt", "numba", "numpy", "pandas", "scipy")
_DATA_SUFFIXES = (
    ".csv",
    ".tsv",
    ".xls",
    ".xlsx",
    ".ods",
    ".parquet",
    ".feather",
    ".rds",
    ".sav",
    ".dta",
    ".npy",
    ".npz",
)
_WRAPPED = ("py_func", "__wrapped__", "func")  # where numba, decorators and cached properties keep their function


def fingerprint(value: Any) -> str:
    """The digest of a value, under this installation of mmreport."""
    return _Walk().digest((mmreport.__version__, _installation(), value)).hex()


@functools.cache
def _installation() -> bytes:
    """The sources count too, since an install from a repository changes without a new version."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(mmreport.__file__).parent.rglob("*.py")))
    versions = repr([sys.version_info[:2], *map(_version, _FOUNDATIONS)])
    return hashlib.sha256(sources + versions.encode()).digest()


@functools.cache
def _version(module: str) -> str:
    package = module.partition(".")[0]
    try:
        return metadata.version(package)
    except (metadata.PackageNotFoundError, ValueError):
        return str(getattr(sys.modules.get(package), "__version__", ""))


class _Walk:
    def __init__(self) -> None:
        self._open: dict[int, int] = {}  # the depth of each value being digested, by which a cycle refers to it
        self._known: dict[int, tuple[Any, bytes]] = {}

    def digest(self, value: Any) -> bytes:
        if isinstance(value, str | Path):
            return hashlib.sha256(repr(value).encode() + _contents(str(value))).digest()
        if value is None or value is ... or type(value) in (bool, int, float, complex):
            return hashlib.sha256(repr(value).encode()).digest()
        if isinstance(value, bytes):
            return hashlib.sha256(b"bytes" + value).digest()
        if id(value) in self._open:
            return self.digest(("cycle", self._open[id(value)]))
        if id(value) in self._known:
            return self._known[id(value)][1]
        self._open[id(value)] = len(self._open)
        digests = b"".join(map(self.digest, self._parts(value)))
        del self._open[id(value)]
        digest = hashlib.sha256(type(value).__name__.encode() + digests).digest()
        if isinstance(value, FunctionType | type | ModuleType | np.ndarray):
            self._known[id(value)] = value, digest
        return digest

    def _parts(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return value
        if type(value) in (dict, MappingProxyType):
            return value.items()
        if isinstance(value, set | frozenset):
            return sorted(_Walk().digest(member) for member in value)
        if value is np.random.random.__self__:  # type: ignore[attr-defined]
            return ()  # NumPy's global generator, which every distribution in SciPy holds, starts anywhere
        if type(value) is np.ndarray:
            return str(value.dtype), value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()
        if isinstance(value, pd.DataFrame):
            return value.index, value.columns, *(column.array for _, column in value.items())
        return _code_parts(value) or _state(value)


def _code_parts(value: Any) -> tuple[Any, ...]:
    """What a piece of code is made of; nothing for any other value."""
    if isinstance(value, CodeType):
        signature = value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_varnames
        return value.co_code, value.co_consts, value.co_names, value.co_exceptiontable, signature
    if isinstance(value, FunctionType):
        module, cells = value.__globals__.get("__name__"), list(_cells(value))
        if not is_users(module):
            return module, _version(str(module)), value.__qualname__, cells
        defaults = value.__defaults__, value.__kwdefaults__
        return value.__code__, defaults, cells, vars(value), dict(_referred_to(value.__code__, value.__globals__))
    if isinstance(value, ModuleType):
        return (_members(value),) if is_users(value.__name__) else (value.__name__, _version(value.__name__))
    if isinstance(value, type):
        if is_users(value.__module__):
            return value.__qualname__, value.__bases__, _members(value)
        return value.__module__, _version(value.__module__), value.__qualname__
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, staticmethod | classmethod):
        return (value.__func__,)
    if type(value).__module__.startswith(("numba.", "functools")) and not isinstance(value, functools.partial):
        return tuple(getattr(value, name) for name in _WRAPPED if hasattr(value, name))
    return ()


def _cells(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            yield cell.cell_contents


def _referred_to(code: CodeType, namespace: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The globals that some code reads and the modules that it imports, in its inner functions too."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for position, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in namespace:
            yield step.argval, namespace[step.argval]
        elif step.opname == "IMPORT_NAME":
            level, members = (earlier.argval for earlier in steps[position - 2 : position])
            with suppress(ImportError):
                name = resolve_name("." * level + step.argval, namespace.get("__package__"))
                import_module(name)
                yield f"import {name}", __import__(name, fromlist=members or ())
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _referred_to(constant, namespace)


def _members(owner: type | ModuleType) -> dict[str, Any]:
    """What the user put in a class or module, without Python's own bookkeeping."""
    return {
        name: member
        for name, member in vars(owner).items()
        if (isinstance(member, FunctionType) or not name.startswith(("__", "_abc_", "@")))
        and type(member).__name__ not in ("member_descriptor", "getset_descriptor", "_tuplegetter")
    }


def _state(value: Any) -> tuple[Any, ...]:
    """What pickle would store."""
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        state: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:
        raise ModelError(
            f"The study refers to a {type(value).__name__}, in which a checkpoint could not notice a change. "
            "Create it inside the function, or run without a checkpoint."
        ) from None
    if isinstance(state, str):
        return getattr(value, "__module__", None), state
    return tuple(list(part) if isinstance(part, Iterator) else part for part in state)


def _contents(name: str) -> bytes:
    """The digest of the data file that some text names, if it names one."""
    if name.lower().endswith(_DATA_SUFFIXES):
        with suppress(OSError, ValueError), Path(name).expanduser().open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    return b""
