"""The dual step for total variation over each node's edges to the next ones."""

from typing import Any

from delineo.energies.variation import Model, groups, isotropic_variation
from delineo.ops.stencil import dot, gradient, is_deep, vector
from delineo.runtime.jit import pointwise
from delineo.runtime.lanes import Index, Value, at_least, at_most, item, root
from delineo.solvers.convex.state import TINY, State, Steps, energy_and_gap


@pointwise
def _pushed(model: Model, state: State, channel: int, node: Index, step: Value) -> Any:
    slopes = gradient(model.stencil, state.ahead[channel], node)
    flow = vector(model.stencil, state.flow[channel], node)
    return flow[0] + step * slopes[0], flow[1] + step * slopes[1], flow[2] + step * slopes[2]


@pointwise
def ascend(node: Index, model: Model, state: State, steps: Steps) -> None:
    """Move the flow, and cut its length to the weight. It reads this node and those after it."""
    stencil, weight = model.stencil, item(model.weights, node)
    step, beyond = steps.dual * at_most(weight, steps.cap), steps.beyond
    for first in range(groups(model.f, state.x)):
        squares = TINY * TINY
        for channel in range(first, first + len(model.members)):
            pushed = _pushed(model, state, channel, node, step)
            squares += dot(stencil, pushed, pushed)
        kept = weight / at_least(root(squares), weight)
        kept += beyond * kept
        for channel in range(first, first + len(model.members)):
            pushed, flow = _pushed(model, state, channel, node, step), state.flow[channel]
            old = vector(stencil, flow, node)
            flow[0][node] = kept * pushed[0] - beyond * old[0]
            flow[len(stencil.strides) - 1][node] = kept * pushed[2] - beyond * old[2]
            if is_deep(stencil):
                flow[1][node] = kept * pushed[1] - beyond * old[1]


@pointwise
def measure(node: Index, model: Model, state: State) -> Any:
    return energy_and_gap(node, model, state, isotropic_variation(model, state.x, node))
