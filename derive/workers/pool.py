"""Handing jobs to workers, and killing a worker that passes its time limit."""

import atexit
import os
import pickle
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any, TypeVar

from derive.errors import DeriveError, NoMethod, TimeLimit
from derive.workers import serving
from derive.workers.packing import pack
from derive.workers.process import Worker
from derive.workers.serving import Entered, Finished, Job, Left

Item = TypeVar("Item")
Value = TypeVar("Value")

_GRACE = 0.25  # seconds in which the worker's own timer can act first
_GLANCE = 0.05  # between looks at the clock; on Windows, Ctrl-C is heard only then
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_MOST_IDLE = max(_CORES, 8)

_idle: dict[int, list[Worker]] = defaultdict(list)  # by process, as a fork must not share them


def run(work: Callable[[], Value], resume: bool = False) -> Value:
    """The value of a function that can be pickled, computed in a worker.

    If the worker is lost inside a `time_limit`, that is the error. With `resume`, the work is done
    again, and that block raises the error at once: so one claim costs no other its verdict.
    """
    if serving.inside:
        return work()
    outcome = _unpacked(_outcome(pack(work), resume, Event()))
    if isinstance(outcome, DeriveError):
        raise outcome
    return outcome


@contextmanager
def each(
    work: Callable[[Item], Value], items: Sequence[Item], jobs: int | None = None
) -> Iterator[Iterator[tuple[Item, Value | DeriveError]]]:
    """Start on all the items, resuming as `run` can. Each comes with its value or its error as it
    is finished, and leaving the block stops the rest."""
    from concurrent.futures import ThreadPoolExecutor  # slow to import, and `ask` does without it

    stop, finished = Event(), SimpleQueue[Any]()

    def arrivals() -> Iterator[tuple[Item, Any]]:
        while pending:
            with suppress(Empty):
                future = finished.get(timeout=_GLANCE)
                yield pending.pop(future), _unpacked(future.result())

    threads = ThreadPoolExecutor(jobs or _CORES)
    try:
        pending = {threads.submit(_outcome, pack(partial(work, i)), True, stop): i for i in items}
        for future in pending:
            future.add_done_callback(finished.put)
        yield arrivals()
    finally:
        stop.set()
        threads.shutdown(cancel_futures=True)


def _unpacked(packed: bytes) -> Any:
    outcome = pickle.loads(packed)
    if isinstance(outcome, Exception) and not isinstance(outcome, DeriveError):
        raise outcome
    return outcome


def _outcome(work: bytes, resume: bool, stop: Event) -> bytes:
    failed: dict[int, NoMethod] = {}
    spare = _spare()
    while True:
        worker, ending, before = spare or Worker(), None, len(failed)
        try:
            ending, block = _watched(worker, Job(work, os.getcwd(), dict(failed)), failed, stop)
        finally:
            # An interruption may have left a module half imported.
            sound = isinstance(ending, Finished) and ending.sound and len(failed) == before
            if sound and len(idle := _idle[os.getpid()]) < _MOST_IDLE:
                idle.append(worker)
            else:
                worker.end()
        if isinstance(ending, Finished):
            return ending.outcome
        if resume and block:
            failed[block.block] = ending
        elif block or not spare or stop.is_set():  # else it may have been dying when it was hired
            return pack(ending)
        spare = None


def _watched(
    worker: Worker, job: Job, failed: dict[int, NoMethod], stop: Event
) -> tuple[Finished | NoMethod, Entered | None]:
    """How the job ended, and in which block. Blocks that were late are added to `failed`."""
    reports = SimpleQueue[Any]()
    Thread(target=worker.converse, args=(job, reports.put), daemon=True).start()
    block, since = None, 0.0
    while not stop.is_set():
        try:
            report = reports.get(timeout=_GLANCE)
        except Empty:
            if block and time.monotonic() - since > block.seconds + _GRACE:
                return TimeLimit.after(block.seconds), block
            continue
        if isinstance(report, Entered):
            block, since = report, time.monotonic()
        elif isinstance(report, Left):
            if block and report.late:
                failed[block.block] = TimeLimit.after(block.seconds)
            block = None
        else:
            return report or NoMethod("the computation crashed, or ran out of memory"), block
    return NoMethod("the computation was stopped"), None


def _spare() -> Worker | None:
    """The last to have worked, which is the likeliest to remember the model."""
    with suppress(IndexError):
        while not (worker := _idle[os.getpid()].pop()).alive:
            worker.end()
        return worker
    return None


@atexit.register
def _dismiss() -> None:
    for worker in _idle.pop(os.getpid(), []):
        worker.end()
