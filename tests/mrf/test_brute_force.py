import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import delineo as dl
from delineo.solvers.discrete.methods import SOLVERS
from tests.mrf.truth import cases, random_case

VARIANTS = [
    *((method, {}) for method in SOLVERS),
    ("qpbo", {"probe": True}),
    ("qpbo", {"improve": 2}),
    ("dual-decomposition", {"subproblems": "cliques", "iterations": 30}),
    ("dual-decomposition", {"subproblems": [[0, 1, 2, 3], [5, 4, 3]], "iterations": 30}),
    ("dual-decomposition", {"subproblems": [range(6)], "iterations": 30}),
]
BOUNDED = "auto", "graph-cut", "qpbo", "elimination", "fast-pd", "trw-s", "dual-decomposition"


def slack(case):
    return 1e-9 * np.abs(case.energies).max(where=case.energies < np.inf, initial=0)


def is_exact(case, method, options):
    is_plain = case.cliques is None and not case.has_infinities
    return (
        method in ("auto", "graph-cut", "elimination")
        or (is_plain and case.layout == "chain" and method in ("trw-s", "belief-propagation"))
        or (is_plain and case.layout == "tree" and method == "belief-propagation")
        or (is_plain and case.layout == "chain" and (method, options) == ("dual-decomposition", {}))
        or (options.get("subproblems") == [range(6)] and case.mrf.size == 6)
    )


def solution_or_refusal(mrf, method, options):
    try:
        return dl.minimize(mrf, method=method, **options)
    except dl.InputError as error:
        return str(error)


@settings(max_examples=300)
@given(cases())
def test_every_solver_against_brute_force(case):
    least = case.energies.min()
    for method, options in VARIANTS:
        found = solution_or_refusal(case.mrf, method, options)
        if isinstance(found, str):
            if "cannot solve" in found:
                assert method not in ("auto", "icm", "annealing", "dual-decomposition")
                assert ": use " in found
            elif "found no labelling" in found:
                assert case.has_infinities
                assert least == np.inf or not is_exact(case, method, options)
            else:
                assert ("every labelling" in found, least) == (True, np.inf)
            continue
        assert found.labels.shape == case.mrf.shape
        own = case.energies[tuple(found.labels.ravel())]
        assert found.energy == pytest.approx(own, abs=slack(case), rel=0), method
        assert found.bound is not None or method not in BOUNDED
        assert found.bound is None or found.bound <= least + slack(case), method
        if is_exact(case, method, options):
            assert found.energy <= least + slack(case), method


@given(cases([2], tables=["potts", "metric"], cliques=[None, "pn", "robust"]))
def test_graph_cut_takes_what_is_submodular(case):
    if case.energies.min() < np.inf:
        found = dl.minimize(case.mrf, method="graph-cut")
        assert found.bound == found.energy <= case.energies.min() + slack(case)


@given(st.integers(0, 10**6))
def test_graph_cut_takes_submodular_triples(seed):
    rng, states = np.random.default_rng(seed), np.indices((2, 2, 2))
    unary = rng.integers(-9, 9, (5, 2))
    mrf = dl.MRF(unary)
    for _ in range(4):  # a concave function of a sum is submodular
        sums = np.tensordot(rng.random(3), states, 1)
        mrf.add_cliques([rng.permutation(5)[:3]], 20 * np.sqrt(sums) - 9 * sums**3)
    least = min(map(mrf.energy, itertools.product((0, 1), repeat=5)))
    assert dl.minimize(mrf, method="graph-cut").energy == pytest.approx(least)


@settings(max_examples=200)
@given(cases([2], ["graph", "diagonals"], ["any", "one each", "negative weights"], [None, "table"]))
def test_what_qpbo_decides_is_part_of_an_optimum(case):
    if case.has_infinities:
        return
    plain, probed = (dl.minimize(case.mrf, method="qpbo", probe=probe) for probe in (False, True))
    for found in (plain, probed):
        places = zip(found.labels.ravel(), found.undecided.ravel(), strict=True)
        rest = case.energies[tuple(slice(None) if is_open else label for label, is_open in places)]
        assert rest.min() <= case.energies.min() + slack(case)
    assert probed.undecided.sum() <= plain.undecided.sum()
    assert dl.minimize(case.mrf, method="qpbo", improve=3).energy <= plain.energy + slack(case)


@given(cases([3, 4], tables=["potts", "linear", "metric"], cliques=[None, None, "pn", "robust"]))
def test_no_expansion_improves_on_expansion_or_fast_pd(case):
    if case.energies.min() == np.inf:
        return
    for method in ("expansion", "fusion") if case.cliques else ("expansion", "fast-pd"):
        found = dl.minimize(case.mrf, method=method)
        for label in range(case.mrf.label_count):
            reachable = case.energies[np.ix_(*([own, label] for own in found.labels.ravel()))]
            assert found.energy <= reachable.min() + 1e4 * slack(case)


@given(cases([3, 4], tables=["potts", "quadratic", "metric"], cliques=[None, "pn", "robust"]))
def test_no_swap_improves_on_swap(case):
    if case.energies.min() == np.inf:
        return
    found = dl.minimize(case.mrf, method="swap")
    for pair in itertools.combinations(range(case.mrf.label_count), 2):
        options = (pair if own in pair else [own] for own in found.labels.ravel())
        assert found.energy <= case.energies[np.ix_(*options)].min() + slack(case)


@given(cases(cliques=[None, "table", "robust", "patterns"]))
def test_no_single_change_improves_on_local_search(case):
    if case.has_infinities:
        return
    for method in ("icm", "annealing") if case.cliques else ("icm", "annealing", "hcf"):
        found = dl.minimize(case.mrf, method=method)
        for node in range(case.mrf.size):
            index = [*found.labels.ravel()]
            index[node] = slice(None)
            assert found.energy <= case.energies[tuple(index)].min() + slack(case)


@given(cases([3], cliques=[None]), st.integers(0, 999))
def test_moves_never_end_above_their_start(case, seed):
    start, proposal = np.random.default_rng(seed).integers(3, size=(2, *case.mrf.shape))
    if case.mrf.energy(start) == np.inf:
        return
    for method in ("fast-pd", "swap", "icm", "annealing", "dual-decomposition", "fusion"):
        options = {"proposals": [proposal]} if method == "fusion" else {"iterations": 1}
        found = dl.minimize(case.mrf, method=method, start=start, **options)
        assert found.energy <= case.mrf.energy(start) + 1e4 * slack(case), method


@pytest.mark.parametrize("cliques", [None, "robust"])
def test_gibbs_draws_from_the_distribution(cliques):
    case = random_case(1, 2, "grid", "any", cliques)
    odds, counts = np.exp(-case.energies / 20), np.zeros(case.energies.shape)
    for labels in itertools.islice(dl.gibbs(case.mrf, temperature=20, rng=0), 10_000):
        counts[tuple(labels.ravel())] += 1
    assert np.abs(counts / counts.sum() - odds / odds.sum()).sum() < 0.1


@pytest.mark.parametrize("table", ["any", "one each"])
def test_mean_field_nears_the_marginals_when_hot(table):
    case = random_case(2, 3, "graph", table)
    odds = np.exp(-case.energies / 400)
    marginals = [np.moveaxis(odds, node, 0).reshape(3, -1).sum(1) / odds.sum() for node in range(6)]
    found = dl.minimize(case.mrf, method="mean-field", temperature=400)
    assert np.abs(np.subtract(marginals, 1 / 3)).max() > 0.005
    assert found.probabilities == pytest.approx(np.array(marginals), abs=0.0003)
