"""One worker, as its parent sees it.

It is a new interpreter on every system. A fork would copy the locks that the caller's other threads
hold, and `multiprocessing` would run the caller's script a second time.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import derive
from derive.workers.serving import GREETING, Finished, Job

_SERVE = "import sys; sys.path[:] = sys.argv[1:]; from derive.workers.serving import serve; serve()"
# The guard's input closes when the parent dies, however it dies. A thread of the worker could not
# do this job, as it does not run during a call into C.
_GUARD = "import os, sys; os.read(0, 1); os.kill(int(sys.argv[1]), 9)"


class Worker:
    def __init__(self) -> None:
        path = [os.path.abspath(entry) for entry in sys.path]
        if (home := os.path.dirname(derive.__path__[0])) not in path:
            path.insert(0, home)
        self._process = _python("-c", _SERVE, *path, stdout=subprocess.PIPE)
        quiet = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
        self._guard = _python("-I", "-S", "-c", _GUARD, str(self._process.pid), **quiet)
        self._greeted = False

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def converse(self, job: Job, hear: Callable[[Any], None]) -> None:
        """Send a job and pass on its reports. The last is `Finished`, or None if there is none."""
        jobs, reports, message = self._process.stdin, self._process.stdout, None
        try:
            with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
                pickle.dump(job, jobs, pickle.HIGHEST_PROTOCOL)
                jobs.flush()
                # An installation's start-up hooks may print first.
                self._greeted = self._greeted or any(line.endswith(GREETING) for line in reports)
                while not isinstance(message := pickle.load(reports), Finished):
                    hear(message)
        finally:
            hear(message if isinstance(message, Finished) else None)

    def end(self) -> None:
        for process in (self._process, self._guard):
            process.kill()
        for process in (self._guard, self._process):
            process.wait()
            for pipe in filter(None, (process.stdin, process.stdout)):
                with suppress(OSError):
                    pipe.close()


def _python(*arguments: str, **streams: Any) -> Any:
    """It is apart from the terminal, so that Ctrl-C reaches the parent alone, and in no folder that
    the user may want to delete."""
    return subprocess.Popen(
        [sys.executable, *arguments],
        stdin=subprocess.PIPE,
        cwd=sys.prefix,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        **streams,
    )
