"""Methods that run in a worker, on a copy of their object that the worker keeps."""

import pickle
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial, wraps
from importlib import import_module
from operator import attrgetter
from typing import Any, TypeVar, cast

from derive import limits
from derive.workers import serving
from derive.workers.packing import pack
from derive.workers.pool import run

Function = TypeVar("Function", bound=Callable[..., Any])


class Resident:
    """An object that does not change. It is packed once, and a worker unpacks it once, so what the
    copy remembers there serves the next call."""

    @cached_property
    def _packed(self) -> bytes:
        return pack((type(self), vars(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (self._packed,)


def _unpacked(packed: bytes) -> Resident:
    return _kept(packed) if serving.inside else _kept.__wrapped__(packed)


@lru_cache(maxsize=32)
def _kept(packed: bytes) -> Resident:
    kind, attributes = pickle.loads(packed)
    resident = object.__new__(kind)
    vars(resident).update(attributes, _packed=packed)
    return resident


def in_worker(function: Function) -> Function:
    """For a function, a method or a property whose arguments and value can be pickled."""

    @wraps(function)
    def sent(*arguments: Any, **options: Any) -> Any:
        if serving.inside:
            return function(*arguments, **options)
        import cloudpickle  # a caller may pass what only its own script or notebook defines

        listed = {key: _listed(value) for key, value in options.items()}
        passed = cloudpickle.dumps((list(map(_listed, arguments)), listed))
        return run(partial(_called, function.__module__, function.__qualname__, passed))

    return cast(Function, sent)


def limited(method: Function) -> Function:
    """The same, for a method that must end within its object's `seconds`."""

    @wraps(method)
    def timed(self: Any, /, *arguments: Any, **options: Any) -> Any:
        with limits.time_limit(self.seconds):
            return method(self, *arguments, **options)

    return cast(Function, in_worker(timed))


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, Iterator) else value


def _called(module: str, name: str, passed: bytes) -> Any:
    arguments, options = pickle.loads(passed)
    found = attrgetter(name)(import_module(module))
    function: Any = found.fget if isinstance(found, property) else found
    return function(*arguments, **options)
