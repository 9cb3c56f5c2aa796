"""Graphical models in the format of the UAI inference competitions."""

import decimal
import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from delineo.core.errors import InputError
from delineo.io.files import PathLike, reading, replacing

#: Its nodes, and a cost for each of their labellings, with an axis for each node.
Factor = tuple[tuple[int, ...], NDArray[np.float64]]

_COMMENT = re.compile(r"(^[ \t]*c[ \t]|#).*", re.MULTILINE)
# The entry for a cost beyond this is no float, but it can still be written down.
_LARGEST_COST = 700
_DECIMALS = decimal.Context(17, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
_MOST_MEMBERS = 32


def read(path: PathLike) -> tuple[NDArray[np.int32], list[Factor]]:
    """Each variable's number of values, and the factors, as minus the logs of their entries."""
    with reading(path, "UAI") as file:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
        words = _Words(_COMMENT.sub("", text).split())
        if (kind := words.take(1, "its type")[0]).upper() not in ("MARKOV", "BAYES"):
            raise InputError(f"it starts with {kind[:20]!r}: expected MARKOV or BAYES, in UTF-8")
        variables = words.number("the number of variables", 1)
        counts = [words.number("a variable's number of values", 1) for _ in range(variables)]
        scopes = [words.scope(variables) for _ in range(words.number("the number of factors"))]
        factors = [
            (scope, words.table(index, [counts[node] for node in scope]))
            for index, scope in enumerate(scopes)
        ]
        words.require_end()
    return np.array(counts, np.int32), factors


def write(path: PathLike, counts: NDArray[np.int32], factors: Sequence[Factor]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="ascii") as file:
        print("MARKOV", len(counts), " ".join(map(str, counts)), len(factors), sep="\n", file=file)
        for nodes, _ in factors:
            print(len(nodes), *nodes, file=file)
        for _, costs in factors:
            print(f"\n{costs.size}\n{' '.join(map(_entry, costs.ravel().tolist()))}", file=file)


def _entry(cost: float) -> str:
    if abs(cost) <= _LARGEST_COST or cost == math.inf:
        return repr(math.exp(-cost))
    if abs(cost) > decimal.MAX_EMAX:
        raise InputError(f"a cost of {cost:.3g} has no UAI entry: scale it down, or make it inf")
    return str(_DECIMALS.exp(decimal.Decimal(-cost)))


class _Words:
    def __init__(self, words: list[str]) -> None:
        self._words, self._next = words, 0

    def take(self, count: int, what: str) -> list[str]:
        self._next += count
        if self._next > len(self._words):
            raise InputError(f"it ends before {what}: is it cut short?")
        return self._words[self._next - count : self._next]

    def number(self, what: str, least: int = 0, most: int = 2**31 - 1) -> int:
        (word,) = self.take(1, what)
        if not (word.isdecimal() and len(word) < 20 and least <= int(word) <= most):
            raise InputError(f"{what} is {word[:20]!r}: expected a whole number, {least} to {most}")
        return int(word)

    def scope(self, variables: int) -> tuple[int, ...]:
        size = self.number("a factor's number of variables", most=_MOST_MEMBERS)
        nodes = tuple(self.number("a factor's variable", most=variables - 1) for _ in range(size))
        if len(set(nodes)) < size:
            raise InputError(f"a factor has the variables {nodes}: list each once")
        return nodes

    def table(self, index: int, shape: list[int]) -> NDArray[np.float64]:
        size = self.number(f"the size of table {index}")
        if size != math.prod(shape):
            raise InputError(f"table {index} has {size} entries and needs {math.prod(shape)}")
        words = self.take(size, f"the end of table {index}")
        try:
            entries = np.array(words, np.float64)
        except ValueError as error:
            raise InputError(f"table {index}: {str(error)[:80]}") from None
        with np.errstate(divide="ignore", invalid="ignore"):
            costs = 0 - np.log(entries)
        for place in np.flatnonzero(~(np.abs(costs) <= _LARGEST_COST)):
            entry = decimal.Decimal(words[place])
            if not entry.is_finite() or entry < 0:
                raise InputError(
                    f"table {index} holds {words[place][:20]}: entries are finite and 0 or more, "
                    "as probabilities and not their logs"
                )
            costs[place] = -float(_DECIMALS.ln(entry))
        return costs.reshape(shape)

    def require_end(self) -> None:
        if self._next < len(self._words):
            raise InputError(f"{self._words[self._next][:20]!r} follows the last table: remove it")
