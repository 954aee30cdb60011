"""Weight flowing through the states of a Markov chain. Generated modules hold a copy of this."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np


class Flow:
    """A weight for each state of a chain, which a list of stages acts on.

    A stage is (action, rows, duration). `rows(*state)` lists (rate, copies, next state); a row
    that copies adds weight to the next state and takes none from this one. Nothing is ever
    subtracted, so that small probabilities keep their relative accuracy.
    """

    most_states = 400_000
    number: Callable[[Any], Any] = np.longdouble

    def __init__(self, width: int, room: float) -> None:
        self.weights: dict[Any, Any] = {(0,) * width: self.number(1)}
        self.room = room  # how many new states a stage may visit; what goes further is lost
        self.lost = self.number(0)

    @classmethod
    def mean(cls, width: int, stages: Any, may_cut: bool) -> tuple[Any, Any]:
        """The final weight, and the weight lost by cutting an infinite chain short."""
        room = 200 if may_cut else math.inf
        while True:
            flow = cls(width, room)
            for action, rows, duration in stages:
                getattr(flow, action)(rows, duration)
            total = sum(flow.weights.values(), flow.number(0))
            if float(flow.lost) <= max(1e-17 * abs(float(total)), 1e-300):
                return total, flow.lost
            room *= 3

    def gather(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        weights: dict[Any, Any] = {}
        for state, weight in pairs:
            if not weight == 0:  # noqa: SIM201 (a ball may be neither equal nor unequal)
                weights[state] = weights.get(state, 0) + weight
        self.lost += weights.pop(None, 0)
        self.weights = weights

    def move(self, rows: Any, duration: Any) -> None:
        """Every state follows its rows at once."""
        self.gather(
            (after, weight * self.number(rate))
            for state, weight in self.weights.items()
            for rate, _, after in rows(*state)
            if not rate == 0  # noqa: SIM201
        )

    def condition(self, rows: Any, duration: Any) -> None:
        """As `move`, and then the weights are scaled to a sum of 1."""
        self.move(rows, duration)
        if not self.weights:
            raise ZeroDivisionError("the scenario never happens")
        total = sum(self.weights.values())
        self.weights = {state: weight / total for state, weight in self.weights.items()}

    def binomial(self, rows: Any, duration: Any) -> None:
        """Draw one variable. `rows(*state)` is (tries, chance, the variable's position)."""
        pairs = []
        for state, weight in self.weights.items():
            tries, chance, at = rows(*state)
            tries, chance, at = int(tries), self.number(chance), int(at)
            for k in range(tries + 1):
                share = weight * chance**k * (1 - chance) ** (tries - k)
                pairs.append(((*state[:at], k, *state[at + 1 :]), share))
                weight = weight * (tries - k) / (k + 1)
        self.gather(pairs)

    def explore(self, rows: Any) -> tuple[list[Any], list[tuple[int, int, Any, bool]]]:
        """The states within reach, and each (source, target, rate, copies) between them."""
        states, edges = list(self.weights), []
        position = {state: i for i, state in enumerate(states)}
        most = len(states) + self.room
        for source, state in enumerate(states):
            for rate, copies, after in rows(*state) if state is not None else ():
                if rate == 0 or after == state:
                    continue
                if after not in position and len(states) >= most:
                    after = None
                if after not in position:
                    position[after] = len(states)
                    states.append(after)
                edges.append((source, position[after], self.number(rate), bool(copies)))
            if len(states) > self.most_states:
                raise OverflowError(f"the chain has more than {self.most_states} states")
        return states, edges

    def wait(self, rows: Any, duration: Any) -> None:
        """Let the chain run for a time, which may be infinite."""
        states, edges = self.explore(rows)
        vector = [self.weights.get(state, self.number(0)) for state in states]
        if edges and float(duration) == math.inf:
            vector = self.limit(edges, vector)
        elif edges and float(duration) > 0:
            vector = self.evolve(edges, vector, self.number(duration))
        self.gather(zip(states, vector))

    def evolve(self, edges: Any, vector: Any, duration: Any) -> Any:
        return self.uniformise(edges, vector, duration)[0]

    @staticmethod
    def uniformise(edges: Any, vector: Any, duration: Any) -> tuple[Any, float]:
        """exp(t Q) v as a Poisson mixture of the powers of P = 1 + Q/pace, with a rounding bound.

        The mixture is cut where the rest is below 1e-320 of the sum of |v|.
        """
        source, target, rate, copies = map(np.array, zip(*edges))
        vector, each = np.array(vector, np.longdouble), np.arange(len(vector))
        leaving = np.zeros_like(vector)
        np.add.at(leaving, source, np.where(copies, 0, rate))
        # A pace above every rate keeps the diagonal of P away from cancellation.
        pace = 1.125 * leaving.max() or abs(rate).max()
        source, target = np.append(source, each), np.append(target, each)
        order = np.argsort(target, kind="stable")
        source, entries = source[order], np.append(rate, pace - leaving)[order] / pace
        heads = np.searchsorted(target[order], each)
        mean = pace * duration
        grown = float(mean) * max(1.0, np.bincount(source, abs(entries).astype(float)).max())
        if not grown < 1e9:
            raise OverflowError("the rates are too large for so long a time")
        last = int(1.001 * grown) + 2
        while last * math.log(grown) - math.lgamma(last + 1) - float(mean) > -750:
            last += 1 + last // 100
        mode, counts = int(mean), np.arange(1, last + 1, dtype=np.longdouble)
        falling = np.cumprod(counts[:mode][::-1] / mean)[::-1]
        poisson = np.concatenate([falling, [1], np.cumprod(mean / counts[mode:])])
        total = np.zeros_like(vector)
        for share in poisson / poisson.sum():
            total += share * vector
            vector = np.add.reduceat(entries * vector[source], heads)
        operations = np.bincount(target).max() + 8 * np.bincount(source).max() + 32
        return total, float((last + 2) * operations * np.finfo(np.longdouble).eps / 2)

    def limit(self, edges: Any, vector: Any) -> Any:
        """The weights after an infinite time, by the elimination of Grassmann, Taksar and Heyman.

        Each state in turn is short-circuited. What is left is one state of each closed class.
        """
        zero, vector = self.number(0), list(vector)
        out: list[dict[tuple[int, bool], Any]] = [{} for _ in vector]
        into: list[dict[tuple[int, bool], None]] = [{} for _ in vector]

        def link(source: int, target: int, rate: Any, copies: bool) -> None:
            if source != target:
                out[source][target, copies] = out[source].get((target, copies), zero) + rate
                into[target][source, copies] = None

        for edge in edges:
            link(*edge)
        removed, roots = [], []
        for state in sorted(range(len(vector)), key=lambda i: -i):
            exits = [rate for (_, copies), rate in out[state].items() if not copies]
            if not exits:
                roots.append(state)
                continue
            total, entrances = sum(exits), []
            shares = [(key, rate / total) for key, rate in out[state].items()]
            for key, share in shares:
                del into[key[0]][state, key[1]]
                vector[key[0]] += vector[state] * share
            for source, copied in into[state]:
                rate = out[source].pop((state, copied))
                entrances += [] if copied else [(source, rate / total)]
                for (target, copies), share in shares:
                    link(source, target, rate * share, copied or copies)
            removed.append((state, entrances))
        # A closed class that keeps copying has an infinite count.
        endless = [root for root in roots if not vector[root] == 0]  # noqa: SIM201
        for root in endless:
            for (target, _), rate in out[root].items():
                vector[target] = rate * self.number(math.inf)
                endless += [] if target in endless else [target]
        share_of = {root: (root, self.number(1)) for root in roots}
        sizes = {root: self.number(1) for root in roots}
        for state, entrances in reversed(removed):
            if inside := [(share_of[s], rate) for s, rate in entrances if s in share_of]:
                root, share = inside[0][0][0], sum(share * rate for (_, share), rate in inside)
                share_of[state] = root, share
                sizes[root] += share
        final = [zero] * len(vector)
        for state, (root, share) in share_of.items():
            final[state] = vector[root] * (share / sizes[root])
        return final
