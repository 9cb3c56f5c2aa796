"""DIMACS max-flow problems."""

import io
import os
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from delineo.core.errors import InputError
from delineo.io.files import reading

_NOT_AN_ARC = re.compile(r"\n(?![ \t]*a[ \t])([^\n]*)")


class FlowProblem(NamedTuple):
    """Nodes are numbered from 0."""

    nodes: int
    source: int
    sink: int
    tails: NDArray[np.int64]
    heads: NDArray[np.int64]
    capacity: NDArray[Any]


def read(path: str | os.PathLike[str]) -> FlowProblem:
    with reading(path, "DIMACS") as file:
        text = "\n" + file.read_text(encoding="utf-8-sig", errors="replace")
        nodes, count, source, sink = _header(text)
        arcs = _arcs(_NOT_AN_ARC.sub("", text))
        if len(arcs) != count:
            raise InputError(f"it announces {count} arcs and holds {len(arcs)}: is it cut short?")
        ends = np.concatenate([arcs["tail"], arcs["head"], [source, sink]])
        if len(wrong := ends[(ends < 1) | (ends > nodes)]):
            raise InputError(f"it names node {wrong[0]}: number the nodes from 1 to {nodes}")
    return FlowProblem(
        nodes, source - 1, sink - 1, arcs["tail"] - 1, arcs["head"] - 1, arcs["capacity"]
    )


def _header(text: str) -> tuple[int, int, int, int]:
    """The numbers of nodes and arcs, the source and the sink."""
    found: dict[str, list[int]] = {"p": [], "s": [], "t": []}
    for line in _NOT_AN_ARC.finditer(text):
        match line[1].split():
            case ["p", "max", nodes, arcs] if nodes.isdecimal() and arcs.isdecimal():
                found["p"] += [int(nodes), int(arcs)]
            case ["n", node, "s" | "t" as role] if node.isdecimal():
                found[role].append(int(node))
            case [word, *_] if not word.startswith("c"):
                number = text.count("\n", 0, line.start(1))
                raise InputError(
                    f"line {number} is {line[1][:60]!r}: expected 'c ...', 'p max NODES ARCS', "
                    "'n NODE s', 'n NODE t' or 'a TAIL HEAD CAPACITY'"
                )
    match found:
        case {"p": [nodes, arcs], "s": [source], "t": [sink]} if source != sink:
            return nodes, arcs, source, sink
    raise InputError(
        "it needs one 'p max NODES ARCS' line, one source 'n NODE s' and another sink 'n NODE t'"
    )


def _arcs(lines: str) -> NDArray[Any]:
    kind = np.float64 if re.search("[.eE]", lines) else np.int64
    columns = np.dtype([("a", "S1"), ("tail", np.int64), ("head", np.int64), ("capacity", kind)])
    if not lines:
        return np.zeros(0, columns)
    try:
        return np.loadtxt(io.StringIO(lines), columns, ndmin=1)
    except ValueError as error:
        raise InputError(f"an arc is not 'a TAIL HEAD CAPACITY': {error}") from None
