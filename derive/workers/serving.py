"""Inside a worker: jobs come in on the standard input, and reports go out on the output."""

import gc
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir, contextmanager, suppress
from itertools import count
from typing import Any, NamedTuple

from derive import limits
from derive.errors import DeriveError, NoMethod, TimeLimit
from derive.workers.packing import pack

GREETING = b"derive is listening\n"

inside = False  # whether this process is a worker


class Job(NamedTuple):
    work: bytes  # a packed function of no arguments
    folder: str
    # The outermost blocks under a time limit are numbered. These failed in an earlier attempt.
    failed: Mapping[int, NoMethod]


class Entered(NamedTuple):
    block: int
    seconds: float


class Left(NamedTuple):
    late: bool


class Finished(NamedTuple):
    outcome: bytes  # the packed value or exception
    sound: bool  # whether the worker can be trusted with another job


def serve() -> None:
    global inside
    inside = True
    _settle()
    jobs, reports = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1):  # so that nothing else reads the jobs or prints among the reports
        os.dup2(nowhere, stream)

    def report(message: Entered | Left | Finished) -> None:
        pickle.dump(message, reports, pickle.HIGHEST_PROTOCOL)
        reports.flush()

    with suppress(EOFError, OSError):  # the parent has gone
        reports.write(GREETING)
        while True:
            job = pickle.load(jobs)
            limits.supervise(_reporter(job.failed, report))
            report(_finished(job))
    os._exit(0)


def _settle() -> None:
    sys.set_int_max_str_digits(0)  # `limits` bounds the numbers
    gc.set_threshold(400_000)  # algebra makes many objects and few cycles
    with suppress(ImportError, ValueError, OSError):  # where the system allows it
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (limits.MEMORY_BYTES, limits.MEMORY_BYTES))


def _reporter(failed: Mapping[int, NoMethod], report: Callable[[Any], None]) -> limits.Supervisor:
    numbers = count()

    @contextmanager
    def reported(seconds: float) -> Iterator[None]:
        if (block := next(numbers)) in failed:
            raise failed[block]
        report(Entered(block, seconds))
        late = False
        try:
            yield
        except TimeLimit:
            late = True
            raise
        finally:
            report(Left(late))

    return reported


def _finished(job: Job) -> Finished:
    try:
        with chdir(job.folder):  # and back, as Windows cannot delete a folder that is in use
            return Finished(pack(pickle.loads(job.work)()), sound=True)
    except DeriveError as error:
        return Finished(pack(error), sound=True)
    except (MemoryError, RecursionError):
        return Finished(pack(NoMethod("the computation grew too large")), sound=False)
    except Exception as error:  # a fault of the program or of its caller, which the parent raises
        story = traceback.format_exc()
        error.add_note(story)
        with suppress(Exception):
            pickle.loads(packed := pack(error))
            return Finished(packed, sound=False)
        return Finished(pack(RuntimeError(story)), sound=False)
