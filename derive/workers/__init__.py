"""Work is done in other processes, which can be killed even inside a call into C.

So a time limit holds on every system and from any thread, and whatever the libraries keep or set
stays out of the caller's process. `pool` hands out jobs and keeps their limits, `process` starts
and ends one worker, and `serving` is what runs in it. `packing` turns what they send into bytes,
and `resident` makes a method run in a worker.
"""

from derive.workers.pool import each, run
from derive.workers.resident import Resident, in_worker, limited

__all__ = ["Resident", "each", "in_worker", "limited", "run"]
