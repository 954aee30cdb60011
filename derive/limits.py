"""Limits on size and time, so that no input can hang the program or exhaust the machine."""

import ctypes
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

from derive.errors import TimeLimit

SECONDS = 60.0
READING_SECONDS = 2.0  # the least that opening a file gets, as it loads the parser too
FILE_BYTES = 2_000_000
CERTIFICATE_BYTES = 4_000_000
FORMULA_CHARACTERS = 200_000
FORMULA_PARTS = 100_000  # names and numbers, once its definitions are written out
NESTING = 100
IMPORT_DEPTH = 50
NUMBER_BITS = 1_000_000
ROOT_BITS = 4000  # SymPy tries to factor a number under a root
EXPONENT = 100_000
OUTCOMES = 4096
MEMORY_BYTES = 8 << 30

_TICK = 0.05  # seconds between looks at the clock

# It is given the seconds of each outermost `time_limit`, and encloses that block.
Supervisor = Callable[[float], AbstractContextManager[object]]


class _Expired(BaseException):
    """Not an `Exception`, so that no library's handler can swallow it."""


class _Alarm:
    def __init__(self, seconds: float) -> None:
        self.deadline, self.thread = time.monotonic() + seconds, threading.get_ident()
        self.rung = False


class _Clock:
    """Raises `_Expired` in the thread of each alarm that is due. A signal would not do on Windows.

    One thread watches them all, as to start one for each takes longer than many a question.
    """

    def __init__(self) -> None:
        self._alarms: set[_Alarm] = set()
        self._lock, self._watching = threading.Lock(), False

    def set(self, alarm: _Alarm) -> None:
        with self._lock:
            self._alarms.add(alarm)
            if not self._watching:
                threading.Thread(target=self._watch, daemon=True).start()
                self._watching = True

    def cancel(self, alarm: _Alarm) -> None:
        with self._lock:
            self._alarms.discard(alarm)

    def _watch(self) -> None:
        while True:
            time.sleep(_TICK)
            with self._lock:
                for alarm in [one for one in self._alarms if one.deadline <= time.monotonic()]:
                    self._alarms.remove(alarm)
                    alarm.rung = True
                    arguments = ctypes.c_ulong(alarm.thread), ctypes.py_object(_Expired)
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(*arguments)
                if not self._alarms:
                    self._watching = False
                    return


class _Thread(threading.local):
    def __init__(self) -> None:
        self.alarms: tuple[_Alarm, ...] = ()  # each is due before those that it follows
        self.supervisor: Supervisor = nullcontext


_here, _clock = _Thread(), _Clock()
if hasattr(os, "register_at_fork"):  # a fork has none of the threads
    os.register_at_fork(after_in_child=partial(_Clock.__init__, _clock))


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
                _clock.set(alarm)
                yield
            finally:
                _here.alarms = outer
                _clock.cancel(alarm)
        except _Expired:
            if any(other.rung for other in outer):
                raise
            raise TimeLimit.after(seconds) from None
