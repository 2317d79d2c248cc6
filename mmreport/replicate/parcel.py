"""Work packed for another process, with the user's own code in it."""

import functools
import io
import pickle
import site
import sys
import sysconfig
import threading
from contextlib import ExitStack
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from mmreport.replicate.attempt import Work

_LIBRARIES = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
_REGISTRY = threading.RLock()  # cloudpickle keeps one list of the modules that it packs by value


def is_users(module: str | None) -> bool:
    """Whether a module is a script, notebook or file of the user's, which may change without a new version."""
    if module is None or module == "__main__" or module not in sys.modules:
        return True
    file = getattr(sys.modules[module], "__file__", None)
    return module.partition(".")[0] != "mmreport" and file is not None and _is_loose(file)


@functools.cache
def _is_loose(file: str) -> bool:
    path = Path(file)
    installed = {"site-packages", "dist-packages"} & set(path.parts) or any(map(path.is_relative_to, _LIBRARIES))
    return path.suffix == ".py" and not installed


class _Packer(cloudpickle.Pickler):
    """Packs the user's modules by value: a worker may lack them, or hold them as they were before an edit."""

    def pack(self, value: Any) -> None:
        with _REGISTRY, ExitStack() as self._registered:
            self.dump(value)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, functools._lru_cache_wrapper) and is_users(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, FunctionType | type | ModuleType):
            name = value.__name__ if isinstance(value, ModuleType) else value.__module__
            if name in sys.modules and is_users(name) and name not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(sys.modules[name])
                self._registered.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        return super().reducer_override(value)


def _cached(function: Any, settings: dict[str, Any]) -> Any:
    return functools.lru_cache(**settings)(function)


def pack(work: Work) -> bytes:
    """The bytes from which `pickle.loads` makes the work again."""
    file = io.BytesIO()
    try:
        _Packer(file).pack(work)
    except Exception:  # a module of the user's may hold what cannot be packed, and a worker can still import it
        return cloudpickle.dumps(work)
    return file.getvalue()


def as_unpacked(work: Work) -> Work:
    """A copy like a worker's, or the work itself if it has none. An unpickled fit differs in its last digits."""
    shared: list[Any] = []

    class Copier(_Packer):
        def persistent_id(self, value: Any) -> int | None:
            if not isinstance(value, type | ModuleType):  # unpacking a class here would overwrite its methods
                return None
            shared.append(value)
            return len(shared) - 1

    class Reader(pickle.Unpickler):
        def persistent_load(self, position: int) -> Any:
            return shared[position]

    file = io.BytesIO()
    try:
        Copier(file).pack(work)
        file.seek(0)
        return Reader(file).load()
    except Exception:
        return work
