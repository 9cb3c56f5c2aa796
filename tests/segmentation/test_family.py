"""The power watershed family against its theory."""

import itertools
from math import inf

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import delineo as dl
from delineo.segmentation import (
    grow_cut,
    power_watershed,
    random_walker,
    region_growing,
    shortest_path,
    spanning_forest,
    voronoi,
)
from tests.segmentation import truth
from tests.segmentation.test_pitfalls import noisy_ball
from tests.segmentation.truth import random_problem

draws = st.integers(0, 10**6)
shapes = st.sampled_from([(30,), (9, 11), (4, 5, 6), (2, 7, 2)])
few = settings(max_examples=25)


def test_the_walker_on_a_constant_image():
    chances = random_walker(np.zeros(5), [1, 0, 0, 0, 2]).probabilities
    np.testing.assert_allclose(chances[0], [1, 0.75, 0.5, 0.25, 0], atol=1e-6)


@pytest.mark.parametrize("method", [random_walker, power_watershed])
def test_a_walk_weighs_a_neighbour_by_its_squared_distance(method):
    result = method(np.zeros((2, 2)), [[0, 2], [1, 1]], spacing=(1, 3))
    np.testing.assert_allclose(result.probabilities[:, 0, 0], [0.9, 0.1], atol=1e-5)


@pytest.mark.parametrize("decades", [0, 3, 6, 9])
@pytest.mark.parametrize("shape", [(3000,), (120, 130), (20, 22, 24)])
@pytest.mark.parametrize("patch", [0, 1.5])
def test_the_walker_matches_a_direct_solve(shape, decades, patch):
    seeds, ranks = random_problem(1, shape)
    logs = ndimage.gaussian_filter(ranks * 1.0, (0, *[patch] * len(shape)))
    weights = (10 ** (decades * (logs - logs.max()) / np.ptp(logs))).astype(np.float32)
    expected = truth.direct_walk(weights, seeds)
    for tolerance in (1e-2, 1e-5):
        result = random_walker(seeds, seeds, weights=weights, tolerance=tolerance)
        assert result.converged
        assert np.abs(result.probabilities - expected).max() <= tolerance


def test_the_walker_with_a_classifier_matches_a_direct_solve():
    seeds, weights = random_problem(2, (40, 50), levels=9)
    shares = np.moveaxis(np.random.default_rng(0).dirichlet([1, 1, 1], seeds.shape), -1, 0)
    result = random_walker(seeds, seeds, weights=weights, probabilities=shares, trust=0.3)
    expected = truth.direct_walk(weights, seeds, 0.3 * shares)
    np.testing.assert_allclose(result.probabilities, expected, atol=1e-3)


@pytest.mark.parametrize("smoothness", [1, 1e-2, 1e-30])
def test_the_walker_gives_probabilities_however_sharp_its_weights(smoothness):
    image, seeds, _ = noisy_ball((90, 90))
    seeds[20:70] = 0
    result = random_walker(image, seeds, smoothness=smoothness)
    assert result.converged
    assert 0 <= result.probabilities.min() <= result.probabilities.max() <= 1
    np.testing.assert_allclose(result.probabilities.sum(axis=0), 1, atol=1e-6)
    np.testing.assert_allclose(result.confidence, np.ptp(result.probabilities, axis=0), atol=1e-6)


def test_the_walker_says_when_it_ran_out_of_iterations():
    image, seeds, _ = noisy_ball()
    assert not random_walker(image, seeds, iterations=1).converged


@settings(max_examples=10)
@given(draws, st.sampled_from([(12,), (4, 5), (2, 3, 3)]))
def test_the_power_watershed_is_the_walker_at_a_high_power(draw, shape):
    seeds, weights = random_problem(draw, shape, levels=3)
    chances = power_watershed(seeds, seeds, weights=weights).probabilities
    np.testing.assert_allclose(chances, truth.exact_walk(weights, seeds, 60), atol=1e-6)


@settings(max_examples=5)
@given(draws)
def test_so_it_is_with_unary_terms(draw):
    seeds, weights = random_problem(draw, (3, 4), labels=1, levels=3)
    second = np.random.default_rng(draw).integers(1, 4, seeds.shape)
    ties = np.array([4 - second, second])
    result = power_watershed(seeds, seeds, weights=weights, probabilities=ties, trust=4)
    expected = truth.exact_walk(weights, seeds, 60, ties * 1.0)
    np.testing.assert_allclose(result.probabilities, expected, atol=1e-6)


def test_the_walker_tends_to_the_power_watershed():
    seeds, weights = random_problem(3, (30, 30), levels=3)
    limit = power_watershed(seeds, seeds, weights=weights).probabilities
    gaps = [
        np.abs(power_watershed(seeds, seeds, weights=weights, p=p).probabilities - limit).mean()
        for p in (1, 4, 8, 12, 20)
    ]
    assert gaps == sorted(gaps, reverse=True)
    assert gaps[-1] < 0.02 * gaps[0]


@pytest.mark.parametrize("shape", [(70, 80), (16, 17, 18)])
def test_a_wide_plateau_is_walked_exactly(shape):
    seeds, weights = random_problem(4, shape, levels=1)
    result = power_watershed(np.zeros(shape), seeds)
    np.testing.assert_allclose(result.probabilities, truth.direct_walk(weights, seeds), atol=1e-5)


@few
@given(draws, shapes, st.sampled_from([None, 2, 5]))
def test_their_cuts_are_spanning_forest_cuts(draw, shape, levels):
    seeds, weights = random_problem(draw, shape, labels=2, levels=levels)
    for result in (
        spanning_forest(seeds, seeds, weights=weights),
        power_watershed(seeds, seeds, weights=weights),
        power_watershed(seeds, seeds, weights=weights, q=1),
    ):
        within = truth.forest_weight(weights, seeds, result.labels)
        assert within == truth.forest_weight(weights, seeds)
        np.testing.assert_array_equal(result.labels[seeds > 0], seeds[seeds > 0])


@few
@given(draws, shapes)
def test_with_no_ties_the_forests_are_one(draw, shape):
    seeds, weights = random_problem(draw, shape)
    expected = power_watershed(seeds, seeds, weights=weights).labels
    np.testing.assert_array_equal(spanning_forest(seeds, seeds, weights=weights), expected)
    minimax = shortest_path(seeds, seeds, weights=weights, path="minimax")
    np.testing.assert_array_equal(minimax, expected)


@pytest.mark.parametrize("levels", [4, 200, 10**6])
def test_the_forest_of_an_image_is_that_of_its_differences(levels):
    seeds, _ = random_problem(5, (14, 15, 16))
    image = np.random.default_rng(0).integers(levels, size=seeds.shape)
    weights = levels - truth.differences(image)
    labels = spanning_forest(image, seeds).labels
    assert truth.forest_weight(weights, seeds, labels) == truth.forest_weight(weights, seeds)
    np.testing.assert_array_equal(
        power_watershed(image / 7, seeds), power_watershed(image, seeds, weights=weights)
    )


def test_on_a_plateau_q_of_1_takes_the_narrowest_place():
    mask = np.ones((5, 12), bool)
    mask[1:, 2] = False
    seeds = np.zeros(mask.shape, int)
    seeds[:, 0], seeds[:, -1] = 1, 2
    labels = power_watershed(np.zeros(mask.shape), seeds, mask=mask, q=1).labels
    assert (labels[:, :2] == 1).all()
    assert (labels[:, 3:] == 2).all()


@few
@given(draws, st.sampled_from([((9, 11), 4), ((9, 11), 8), ((4, 5, 6), 6), ((4, 5, 6), 26)]))
def test_shortest_paths_match_dijkstra(draw, grid):
    seeds, weights = random_problem(draw, grid[0], connectivity=grid[1])
    labels = shortest_path(seeds, seeds, weights=weights, connectivity=grid[1]).labels
    found = truth.distances(1 / weights, seeds)
    chosen = np.take_along_axis(found, labels[np.newaxis] - 1, 0)[0]
    np.testing.assert_allclose(chosen, found.min(axis=0), rtol=1e-5)


@pytest.mark.parametrize(("norm", "order"), [("l1", 1), ("l2", 2)])
def test_voronoi_picks_the_nearest_seed(norm, order):
    seeds, _ = random_problem(6, (8, 9, 10))
    spacing = (2.5, 1, 0.7)
    labels = voronoi(np.zeros(seeds.shape), seeds, norm=norm, spacing=spacing).labels
    places = np.argwhere(labels) * spacing
    gaps = np.linalg.norm(places[:, np.newaxis] - places[seeds.ravel() > 0], order, axis=2)
    own = np.where(labels.reshape(-1, 1) == seeds[seeds > 0], gaps, inf)
    np.testing.assert_allclose(own.min(axis=1), gaps.min(axis=1), rtol=1e-4)


@few
@given(draws, st.sampled_from([2, 3]))
def test_finite_p_and_q_of_1_is_a_minimum_cut(draw, count):
    seeds, weights = random_problem(draw, (3, 4), labels=count, levels=4)
    tails, heads, values = truth.edges_of(weights)
    free = seeds.ravel() == 0
    every = np.tile(seeds.ravel(), (count ** free.sum(), 1))
    every[:, free] = list(itertools.product(range(1, count + 1), repeat=free.sum()))
    best = ((every[:, tails] != every[:, heads]) @ values**2).min()
    labels = power_watershed(seeds, seeds, weights=weights, p=2, q=1).labels.ravel()
    assert (labels[tails] != labels[heads]) @ values**2 <= (1 if count == 2 else 2) * best


def test_every_cell_of_the_table():
    image, seeds, _ = noisy_ball()
    cells = {
        (0, 1): seeds,
        (0, 2): voronoi(image, seeds),
        (0, inf): voronoi(image, seeds, norm="l1"),
        (1, 2): random_walker(image, seeds),
        (3, inf): voronoi(image, seeds, norm="l1"),
        (inf, inf): shortest_path(image, seeds),
    }
    for (p, q), expected in cells.items():
        np.testing.assert_array_equal(power_watershed(image, seeds, p=p, q=q), expected)


@pytest.mark.parametrize(("p", "q"), [(1, 1), (1, 2), (inf, 1), (inf, 2), (inf, inf)])
def test_a_classifier_alone_is_enough(p, q):
    image = np.repeat([0, 5, 9], 4)
    shares = np.repeat(np.eye(3) * 0.7 + 0.1, 4, axis=1)
    shares[:, 1] = 0.3, 0.4, 0.3
    for result in (
        power_watershed(image, probabilities=shares, p=p, q=q),
        spanning_forest(image, probabilities=shares),
    ):
        assert result.labels.tolist() == [1] * 4 + [2] * 4 + [3] * 4


@few
@given(draws, st.sampled_from([((9, 11), 4), ((9, 11), 8), ((4, 5, 6), 6), ((4, 5, 6), 26)]))
def test_grow_cut_is_the_automatons_fixed_point(draw, grid):
    seeds, _ = random_problem(draw, grid[0])
    image = np.random.default_rng(draw).random(grid[0])
    expected = truth.automaton(image, seeds, grid[1])
    np.testing.assert_array_equal(grow_cut(image, seeds, connectivity=grid[1]), expected)


@pytest.mark.parametrize("stop", ["statistics", "edges"])
def test_a_region_grows_from_one_click_to_its_border(stop):
    _, _, ball = noisy_ball((80, 80))
    image = 20 * ball + np.random.default_rng(0).normal(size=ball.shape)
    seeds = np.zeros(ball.shape, int)
    seeds[40, 40] = 7
    labels = region_growing(image, seeds, stop=stop).labels
    assert not labels[~ball].any()
    assert np.mean(labels[ball] == 7) > 0.98


def test_grow_cut_crosses_any_number_of_edges():
    image, seeds = np.tile([0, 9], (3, 100)), np.zeros((3, 200), int)
    seeds[:, 0], seeds[:, -1] = 1, 2
    labels = grow_cut(image, seeds).labels
    assert (labels[:, :10] == 1).all()
    assert (labels[:, -10:] == 2).all()
    assert labels.all()


def test_a_gentle_slope_stops_statistics_but_not_edges():
    image, seeds = np.arange(100.0), [1] + [0] * 99
    assert region_growing(image, seeds, stop="edges").labels.all()
    assert 1 < region_growing(image, seeds).labels.sum() < 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"q": 3}, "q is 3"),
        ({"p": -1}, "p is -1"),
        ({"weights": [[1, 0, 1]]}, "weights holds 0"),
        ({"weights": [[1, np.nan, 1]]}, "weights holds nan"),
        ({"weights": [1, 1, 1]}, r"makes \(1, 3\)"),
        ({"p": 0, "probabilities": [0, 0, 1]}, "leave out probabilities"),
        ({"trust": 0}, "trust"),
        ({"blur": -1}, "blur"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(dl.InputError, match=message):
        power_watershed([0, 0, 9], [1, 0, 2], **options)
