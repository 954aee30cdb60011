"""The record of a fit, and how it is shown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from math import isfinite, log
from pathlib import Path
from typing import Any

from derive.data.maximum.uncertainty import Optimum
from derive.data.reading.sheets import write_csv


@dataclass(frozen=True)
class Fit:
    estimates: Mapping[str, float]
    standard_errors: Mapping[str, float | None]  # None on a bound, or where not identified
    log_likelihood: float | None  # None for estimates that only equate summaries
    at_bound: tuple[str, ...]
    unidentified: tuple[str, ...]
    fixed: Mapping[str, float]
    free_parameters: int  # less the directions that the data cannot tell apart
    observations: int
    missing_trials: int = 0
    failure: str = ""  # only one fit among many can have failed; alone, it raises `NoMethod`
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, optimum: Optimum, order: Iterable[Any], fixed: Mapping[Any, Any], observations: int
    ) -> "Fit":
        names = [symbol.name for symbol in order if symbol.name in optimum.estimates]
        return cls(
            {name: optimum.estimates[name] for name in names},
            {name: optimum.standard_errors.get(name) for name in names},
            optimum.value if isfinite(optimum.value) else None,
            tuple(name for name in names if name in optimum.at_bound),
            tuple(name for name in names if name in optimum.unidentified),
            {symbol.name: float(value) for symbol, value in fixed.items()},
            optimum.dimension,
            observations,
            failure=optimum.failure,
            notes=optimum.notes,
        )

    @property
    def converged(self) -> bool:
        return not self.failure

    @property
    def aic(self) -> float | None:
        return self._penalised(2)

    @property
    def bic(self) -> float | None:
        return self._penalised(log(self.observations))

    def _penalised(self, cost: float) -> float | None:
        if self.log_likelihood is None:
            return None
        return cost * self.free_parameters - 2 * self.log_likelihood

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"converged": self.converged, "aic": self.aic, "bic": self.bic}

    def remark(self, name: str) -> str:
        flags = {"on a bound": self.at_bound, "not identified": self.unidentified}
        return ", ".join(flag for flag, names in flags.items() if name in names)

    def __str__(self) -> str:
        rows = [
            [name, shown(value), shown(self.standard_errors[name]), self.remark(name)]
            for name, value in self.estimates.items()
        ]
        rows += [[name, shown(value), "", "fixed"] for name, value in self.fixed.items()]
        lines = [aligned(["parameter", "estimate", "standard error", ""], rows), ""]
        if self.log_likelihood is not None:
            lines.append(
                f"log-likelihood {self.log_likelihood:.6f}, AIC {self.aic:.3f}, BIC {self.bic:.3f}"
            )
        return "\n".join([*lines, *self.notes])


@dataclass(frozen=True)
class Fits(Mapping[Any, Fit]):
    """A fit for each subject or group, by its label; a tuple of labels for several columns."""

    keys_of: tuple[str, ...]  # the columns that name a group
    fits: Mapping[tuple[str, ...], Fit]
    notes: tuple[str, ...] = ()

    def __getitem__(self, label: Any) -> Fit:
        return self.fits[tuple(map(str, label if isinstance(label, tuple) else [label]))]

    def __iter__(self) -> Iterator[Any]:
        return (label[0] if len(label) == 1 else label for label in self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    @property
    def failures(self) -> int:
        return sum(not fit.converged for fit in self.fits.values())

    @property
    def columns(self) -> dict[str, list[Any]]:
        """A row a group. A fit that failed has its reason, and no estimates."""
        names = dict.fromkeys(name for fit in self.fits.values() for name in fit.estimates)
        rows = []
        for label, fit in self.fits.items():
            row: dict[str, Any] = dict(zip(self.keys_of, label))
            for name in names:
                row[name] = fit.estimates[name] if fit.converged else None
                row[f"{name}_se"] = fit.standard_errors.get(name)
            remarks = "; ".join(f"{name} {fit.remark(name)}" for name in names if fit.remark(name))
            height = fit.log_likelihood if fit.converged else None
            rows.append(row | {"log_likelihood": height, "remarks": fit.failure or remarks})
        return {name: [row[name] for row in rows] for name in rows[0]}

    def write(self, path: Path | str) -> None:
        write_csv(Path(path), self.columns)

    def as_dict(self) -> dict[str, Any]:
        fits = [
            {"subject": dict(zip(self.keys_of, label)), **fit.as_dict()}
            for label, fit in self.fits.items()
        ]
        return {"fits": fits, "failures": self.failures, "notes": self.notes}

    def __str__(self) -> str:
        columns = self.columns
        rows = [[shown(cell) for cell in row] for row in zip(*columns.values())]
        return "\n".join([aligned(list(columns), rows), "", *self.notes])


def shown(value: Any) -> str:
    """A number to six decimals, or six digits if it is very small or very large."""
    if not isinstance(value, float):
        return "-" if value is None else str(value)
    return f"{value:.6f}" if 1e-3 <= abs(value) < 1e6 else f"{value:.6g}"


def aligned(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in [header, *rows])
