"""With this folder on PYTHONPATH, every Python process lacks what Windows or macOS lacks."""

import os
import signal
import sys
from importlib.machinery import PathFinder

LACKING = {
    signal: ["setitimer", "getitimer", "alarm", "SIGALRM"],
    os: ["fork", "forkpty", "killpg", "sched_getaffinity"],
}
for module, names in LACKING.items():
    for name in names:
        vars(module).pop(name, None)
sys.modules["resource"] = None

for stream in (sys.stdout, sys.stderr):
    if not stream.isatty():
        stream.reconfigure(encoding="cp1252", errors=stream.errors)


class ShortFloats:
    """Makes `longdouble` an ordinary float as NumPy is imported."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        if name != "numpy":
            return None
        spec = PathFinder.find_spec(name)
        execute = spec.loader.exec_module

        def shortened(numpy):
            execute(numpy)
            numpy.longdouble = numpy.float64

        spec.loader.exec_module = shortened
        return spec


sys.meta_path.insert(0, ShortFloats)
