"""From formulas to data: simulating a model, fitting it, and comparing it with others.

A likelihood is derived in stages. `roles` says which variables matter; `forward` turns the model
into a recursion over trials, and `counts` into counts where that is possible; `kernels` generates
its code and derivatives; `layers` arranges the data; `search` maximises over the `region`.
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
