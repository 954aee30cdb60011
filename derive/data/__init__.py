"""From formulas to data: simulating a model, fitting it, and comparing it with others.

`roles` says which variables matter. `sampling` runs a model to give `paths`, which `simulation`
tabulates; `statistics` evaluates a question on them, for `estimation`, and `settling` says whether
they were long enough. `fitting` and `summaries` give `fits`, which `comparison` and `nesting` set
side by side; `contingency` says which outcomes can be replayed. `extras` adds to generated modules.
They rest on four packages: `reading`, `generation`, `likelihood` and `maximum`.
"""

from derive.data.comparison import Comparison, compare
from derive.data.estimation import Estimate, estimate
from derive.data.extras import module_extras
from derive.data.fits import Fit, Fits
from derive.data.fitting import fit
from derive.data.simulation import Simulation, simulate
from derive.data.summaries import fit_summaries

__all__ = [
    "Comparison",
    "Estimate",
    "Fit",
    "Fits",
    "Simulation",
    "compare",
    "estimate",
    "fit",
    "fit_summaries",
    "module_extras",
    "simulate",
]
