"""The likelihood-ratio test, for models that are found to be nested."""

from dataclasses import dataclass

import numpy as np

from derive.data.fits import Fit
from derive.data.fitting import Study
from derive.data.maximum.optimise import Score
from derive.data.maximum.search import Task, maximise

_SEQUENCES = 200  # on which two models are matched
_WEIGHT = 100.0  # so that the search goes on until the match is very close


@dataclass(frozen=True)
class RatioTest:
    restricted: str
    general: str
    statistic: float
    degrees_of_freedom: int
    p_value: float
    on_bound: bool  # the restriction lies on a bound, where chi-squared is conservative


def ratio_test(
    names: tuple[str, str],
    studies: tuple[Study, Study],
    fits: tuple[Fit, Fit],
    starts: int,
    seed: int,
) -> RatioTest | None:
    """The test of the first model within the second, or None if it is not within it.

    It is, if the second can give every observed trial the probability that the first gives it.
    Names and forms of parameters play no part.
    """
    from scipy.special import chdtrc

    freedom = fits[1].free_parameters - fits[0].free_parameters
    if freedom <= 0:
        return None
    chosen = np.arange(min(_SEQUENCES, len(studies[0].data.lengths)))
    (small, _), (large, model) = (s.likelihood(s.whole(f.estimates)) for s, f in zip(studies, fits))
    point = np.array([[fits[0].estimates[symbol.name] for symbol in small.parameters]])
    target = small.by_trial(studies[0].data.subset(chosen), point)[0]
    data = studies[1].data.subset(chosen)

    def objective(points: np.ndarray, *_: object) -> Score:
        terms, scores = large.by_trial(data, points)
        misses, slopes = _WEIGHT * (target - terms), _WEIGHT * scores.transpose(1, 0, 2)
        gradient = np.einsum("bik,bk->bi", slopes, misses)
        return Score(-(misses**2).sum(axis=1) / 2, gradient, slopes @ slopes.transpose(0, 2, 1))

    task = Task(objective, large.recursion.requirements, expected=True)
    (match,) = maximise(task, model.space, large.parameters, starts, seed)
    if not match.value > -1e-5:
        return None
    statistic = max(0.0, 2 * ((fits[1].log_likelihood or 0) - (fits[0].log_likelihood or 0)))
    return RatioTest(
        *names, statistic, freedom, float(chdtrc(freedom, statistic)), bool(match.at_bound)
    )
