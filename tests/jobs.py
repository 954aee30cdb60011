"""Work for the tests of the workers, which must be able to import it."""

import os
from pathlib import Path

from derive import limits
from derive.errors import NoMethod


def spin():
    while True:
        pass


def stuck():
    """One call into C that takes hours, and lets no other thread run."""
    return sum(range(10**13))


def crash():
    os._exit(9)


def within(seconds, work):
    with limits.time_limit(seconds):
        return work()


def in_turn(*works):
    """Each one's value or error, as a file's claims get their verdicts."""
    outcomes = []
    for work in works:
        try:
            outcomes.append(within(0.3, work))
        except NoMethod as error:
            outcomes.append(str(error))
    return outcomes


def announced(*_, **__):
    Path("draft").write_text(str(os.getpid()))
    Path("draft").rename("began")
    stuck()
