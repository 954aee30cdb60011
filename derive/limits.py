"""Limits on size and time, so that no input can hang the program or exhaust the machine."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from derive.errors import TimeLimit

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

# It is given the seconds of each outermost `time_limit`, and encloses that block.
Supervisor = Callable[[float], AbstractContextManager[object]]


class _Expired(BaseException):
    """Not an `Exception`, so that no library's handler can swallow it."""


class _Alarm:
    """Raises `_Expired` in the thread that made it. Unlike a signal, that works on every system."""

    def __init__(self, seconds: float) -> None:
        import ctypes  # here, to keep it out of `--help`

        self.deadline, self.rung = time.monotonic() + seconds, False
        self._raise = ctypes.pythonapi.PyThreadState_SetAsyncExc
        self._arguments = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(_Expired)
        self.timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX / 2), self._ring)
        self.timer.daemon = True
        self._lock, self._armed = threading.Lock(), True

    def _ring(self) -> None:
        with self._lock:
            if self._armed:
                self.rung = True
                self._raise(*self._arguments)

    def cancel(self) -> None:
        with self._lock:
            self._armed = False
        self.timer.cancel()


class _Thread(threading.local):
    def __init__(self) -> None:
        self.alarms: tuple[_Alarm, ...] = ()  # each is due before those that it follows
        self.supervisor: Supervisor = nullcontext


_here = _Thread()


def supervise(supervisor: Supervisor) -> None:
    _here.supervisor = supervisor


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Raise `TimeLimit` out of the block after `seconds`. Blocks nest; the earliest limit wins.

    It waits for a call into C to return. In one of the `workers`, the parent does not: it kills
    the process if the outermost block is late.
    """
    outer = _here.alarms
    if seconds is None or (outer and outer[-1].deadline <= time.monotonic() + seconds):
        yield
        return
    alarm = _Alarm(seconds)
    with nullcontext() if outer else _here.supervisor(seconds):
        try:
            try:
                _here.alarms = (*outer, alarm)
                alarm.timer.start()
                yield
            finally:
                _here.alarms = outer
                alarm.cancel()
        except _Expired:
            if any(other.rung for other in outer):
                raise
            raise TimeLimit.after(seconds) from None
