"""Running jobs side by side, each in a fresh process that cannot hang or outlive the build."""

import faulthandler
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, as_completed
from pathlib import Path
from typing import TypeVar

from pebble import ProcessExpired, ProcessPool

from derive import limits
from derive.errors import DeriveError, NoMethod

Value = TypeVar("Value")

_GRACE = 5.0  # seconds in which the ordinary time limit can act first


def each(
    work: Callable[[Path], Value], paths: Sequence[Path], seconds: float, jobs: int | None = None
) -> Generator[tuple[Path, Value | DeriveError], None, None]:
    """Each path with its value or its error, as they come. Close the iterator to stop the rest."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # A forked worker starts with everything imported.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool = ProcessPool(min(jobs or cores, len(paths)), 1, _guard, [seconds], context)
    try:
        futures: dict[Future[Value], Path] = {pool.schedule(work, [path]): path for path in paths}
        for future in as_completed(futures):
            try:
                yield futures[future], future.result()
            except DeriveError as error:
                yield futures[future], error
            except (ProcessExpired, MemoryError, RecursionError):
                cause = "a computation passed the limit on time or memory, and was stopped"
                yield futures[future], NoMethod(cause)
    finally:
        pool.stop()
        pool.join()


def _guard(seconds: float) -> None:
    limits.cap_memory()
    gc.freeze()  # collecting what was inherited would only copy its pages
    gc.set_threshold(50_000)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_watch, args=(seconds,), daemon=True).start()


def _watch(seconds: float) -> None:
    """End the worker when its parent is gone, or when one call into C outlasts the time limit.

    Such a call keeps this thread from running, and so from putting off the fault handler's timer.
    """
    parent = multiprocessing.parent_process()
    with open(os.devnull, "w") as nowhere:
        while parent and parent.is_alive():
            faulthandler.dump_traceback_later(seconds + _GRACE, exit=True, file=nowhere)
            parent.join(0.5)
    os._exit(1)
