"""Limits on size and time, so that no input can hang the program or exhaust the machine."""

import gc
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TypeVar

from derive.errors import DeriveError, NoMethod, TimeLimit

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

SECONDS = 60.0
FILE_BYTES = 2_000_000
FORMULA_CHARACTERS = 200_000
FORMULA_PARTS = 100_000  # names and numbers, once its definitions are written out
NESTING = 100
IMPORT_DEPTH = 50
NUMBER_BITS = 1_000_000
ROOT_BITS = 4000  # SymPy tries to factor a number under a root
EXPONENT = 100_000
OUTCOMES = 4096
MEMORY_BYTES = 8 << 30

_GRACE = 5.0  # for imports, and for the gentle limit to act first

Value = TypeVar("Value")


class _Expired(BaseException):
    """Not an `Exception`, so that no library's handler can swallow it."""


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Raise `TimeLimit` out of the block after `seconds`. Blocks nest; the earliest limit wins.

    It needs the main thread and a POSIX timer, and waits for a call into C to return.
    The commands therefore also work in processes that can be killed.
    """
    timed = hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    outer = signal.getitimer(signal.ITIMER_REAL)[0] if timed else 0.0
    if not timed or seconds is None or 0 < outer <= seconds:
        yield
        return
    expired = _Expired()

    def expire(*_: object) -> None:
        raise expired

    began = time.monotonic()
    previous = signal.signal(signal.SIGALRM, expire)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds)
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except _Expired as error:
        if error is not expired:
            raise
        raise TimeLimit(f"stopped at the time limit of {seconds:g} s") from None
    finally:
        signal.signal(signal.SIGALRM, previous)
        if outer:
            signal.setitimer(signal.ITIMER_REAL, max(outer - (time.monotonic() - began), 1e-6))


def cap_memory() -> None:
    """For a worker process, where the system allows it."""
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))


def isolated(work: Callable[[], Value], seconds: float) -> Value:
    """Do the work in a process that is killed if it outlives the limit, even inside C code."""
    from multiprocessing import Pipe, Process  # here, to keep it out of `--help`

    ours, theirs = Pipe(duplex=False)
    worker = Process(target=_report, args=(work, theirs), daemon=True)
    worker.start()
    theirs.close()
    try:
        if not ours.poll(2 * seconds + _GRACE):
            raise TimeLimit(f"stopped at the time limit of {seconds:g} s")
        outcome = ours.recv()
    except EOFError:
        raise NoMethod("the computation ended without an answer") from None
    finally:
        worker.kill()
        worker.join()
    if isinstance(outcome, DeriveError):
        raise outcome
    return outcome


def _report(work: Callable[[], Value], pipe: "Connection") -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears it, and ends this process
    cap_memory()
    gc.set_threshold(200_000)  # importing SymPy makes many objects and no garbage
    try:
        pipe.send(work())
    except DeriveError as error:
        pipe.send(error)
    except (MemoryError, RecursionError):
        pipe.send(NoMethod("the computation grew too large, and was stopped"))
