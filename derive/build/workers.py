"""Running jobs side by side, each in a fresh process that cannot hang or outlive the build."""

import faulthandler
import gc
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Sequence
from itertools import islice
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, TypeVar

from derive import limits
from derive.errors import DeriveError, NoMethod

Value = TypeVar("Value")

_GRACE = 5.0  # seconds in which the ordinary time limit can act first
_STOPPED = "a computation passed the limit on time or memory, and was stopped"
# A forked worker starts with everything imported.
_CONTEXT: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


def each(
    work: Callable[[Path], Value], paths: Sequence[Path], seconds: float, jobs: int | None = None
) -> Generator[tuple[Path, Value | DeriveError], None, None]:
    """Each path with its value or its error, as they come. Close the iterator to stop the rest.

    The caller's thread does all the forking and reading. A pool's threads would not do: a worker
    forked while one of them imports a module inherits that module's lock, and waits for ever.
    """
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    waiting, running = iter(paths), dict[Connection, tuple[Path, BaseProcess]]()
    try:
        while True:
            for path in islice(waiting, (jobs or cores) - len(running)):
                ours, theirs = _CONTEXT.Pipe(duplex=False)
                worker = _CONTEXT.Process(
                    target=_run, args=(work, path, seconds, theirs), daemon=True
                )
                worker.start()
                running[ours] = path, worker
                theirs.close()
            if not running:
                return
            ready = wait(running)
            pipe = next(pipe for pipe in running if pipe in ready)
            outcome = _received(pipe)
            path, worker = running.pop(pipe)
            _end(worker, pipe)
            yield path, outcome
    finally:
        for pipe, (_, worker) in running.items():
            _end(worker, pipe)


def _received(pipe: Connection) -> Any:
    try:
        outcome = pipe.recv()
    except (EOFError, OSError):
        return NoMethod(_STOPPED)
    if isinstance(outcome, Exception) and not isinstance(outcome, DeriveError):
        raise outcome
    return outcome


def _end(worker: BaseProcess, pipe: Connection) -> None:
    worker.kill()
    worker.join()
    pipe.close()


def _run(work: Callable[[Path], object], path: Path, seconds: float, pipe: Connection) -> None:
    limits.cap_memory()
    gc.freeze()  # collecting what was inherited would only copy its pages
    gc.set_threshold(400_000)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears it, and ends this process
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    armed = threading.Event()
    threading.Thread(target=_watch, args=(seconds, armed), daemon=True).start()
    armed.wait()  # or the work could enter C before the timer is set
    try:
        pipe.send(work(path))
    except DeriveError as error:
        pipe.send(error)
    except (MemoryError, RecursionError):
        pipe.send(NoMethod(_STOPPED))
    except Exception as error:  # a fault of the program, which the parent raises
        error.add_note(traceback.format_exc())
        pipe.send(error)


def _watch(seconds: float, armed: threading.Event) -> None:
    """End the worker when its parent is gone, or when one call into C outlasts the time limit.

    Such a call keeps this thread from running, and so from putting off the fault handler's timer.
    """
    parent = multiprocessing.parent_process()
    with open(os.devnull, "w") as nowhere:
        while parent and parent.is_alive():
            faulthandler.dump_traceback_later(seconds + _GRACE, exit=True, file=nowhere)
            armed.set()
            parent.join(0.5)
    os._exit(1)
