"""Shapes whose answers follow from geometry."""

import numpy as np
import pytest

from benchmarks import surfaces
from delineo.energies import Absolute, Linear, Simplex, Squares, TotalVariation
from delineo.solvers import primal_dual

SCHEMES = ("isotropic", "appleton-talbot", "combinatorial")


def radii(side, ndim=2):
    return np.linalg.norm(np.indices((side,) * ndim) - (side - 1) / 2, axis=0)


@pytest.mark.parametrize("step", [1, 2])
def test_a_film_between_two_rings_is_a_catenoid(step):
    costs, weights, waist, area = surfaces.catenoid(40, 36, step)
    found = primal_dual(TotalVariation(Linear(costs), weights, spacing=(step, 1, 1)))
    assert found.converged
    assert found.energy * step == pytest.approx(area, rel=0.035)
    heights = step * np.arange(len(costs)) - 18
    measured = np.sqrt((found.x > 0.5).sum(axis=(1, 2)) / np.pi)
    np.testing.assert_allclose(measured, waist * np.cosh(heights / waist), rtol=0.025)


def test_the_film_breaks_when_the_rings_are_far_apart():
    costs = surfaces.catenoid(16, 16)[0]
    costs = costs[[0, *[1] * 22, -1]]
    assert (primal_dual(TotalVariation(Linear(costs))).x[1:-1] < 0.5).all()


@pytest.mark.parametrize(("ndim", "radius", "above"), [(2, 80, 1.03), (3, 32, 1.06)])
def test_a_ball_shrinks_away_when_its_gain_is_less_than_its_boundary(ndim, radius, above):
    inside = radii(3 * radius, ndim) < radius
    for factor, expected in ((0.99, 0), (above, 1)):
        gain = factor * ndim / radius
        found = primal_dual(TotalVariation(Linear(np.where(inside, -gain, gain))), tolerance=1e-4)
        assert (found.x > 0.5).sum() / inside.sum() == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize(
    ("radius", "normals"),
    [
        (60, [(np.cos(angle), np.sin(angle)) for angle in np.radians(range(0, 180, 15))]),
        (72, [(1, 0, 0), (1, 1, 1), (1, -1, 1)]),
    ],
)
def test_a_plane_costs_the_same_in_any_direction(radius, normals):
    ours = []
    for normal in normals:
        costs, weights, area = surfaces.tilted_disc(normal, radius)
        ours.append(primal_dual(TotalVariation(Linear(costs), weights)).energy / area)
    assert max(ours) / min(ours) < 1.03
    assert ours == pytest.approx(np.ones(len(ours)), abs=0.03)


def test_denoising_lowers_a_disc_by_its_boundary_over_its_area():
    inside = radii(160) < 30
    found = primal_dual(TotalVariation(Squares(inside), strength=3), tolerance=1e-4)
    assert 1 - np.median(found.x[inside]) == pytest.approx(3 * 2 / 30, rel=0.05)


def test_absolute_fidelity_keeps_a_large_disc_whole_and_drops_a_small_one():
    for radius, kept in ((8, 0), (13, 1)):  # the threshold is at twice the strength
        found = primal_dual(TotalVariation(Absolute(7.0 * (radii(60) < radius)), strength=5))
        assert found.x[30, 30] == pytest.approx(7 * kept, abs=0.05)


def test_appleton_talbot_flow_from_a_disc():
    costs = surfaces.pinned(radii(61) < 10, (radii(61) >= 10) & (radii(61) < 28))
    found = primal_dual(TotalVariation(Linear(costs), scheme="appleton-talbot"))
    assert found.converged
    assert found.energy == pytest.approx(63.2, abs=0.15)


def test_a_combinatorial_path_carries_its_least_capacity_over_root_two():
    costs, capacities = [-np.inf, 0, 0, 0, np.inf], [9, 5, 3, 4, 9]
    problem = TotalVariation(Linear(costs), capacities, scheme="combinatorial")
    found = primal_dual(problem, tolerance=1e-5)
    assert -found.dual[0, 1:3] == pytest.approx([3 / 2**0.5] * 2, rel=1e-3)
    assert found.energy == pytest.approx(3 / 2**0.5, rel=1e-4)


@pytest.mark.parametrize(("strength", "moved"), [(0.1, 0.2), (1, 0.5)])
def test_dual_constrained_variation_of_two_nodes(strength, moved):
    problem = TotalVariation(Squares([0, 1]), [3, 2], strength=strength, scheme="combinatorial")
    assert primal_dual(problem, tolerance=1e-6).x == pytest.approx([moved, 1 - moved], abs=1e-3)


@pytest.mark.parametrize("scheme", SCHEMES[:2])
def test_three_labels_meet_at_equal_angles(scheme):
    """Held at 90, 135 and 135 degrees on a circle, they join at its Fermat point."""
    y, x = np.indices((104, 104)) - 51.5
    sector = np.digitize(np.degrees(np.arctan2(x, y)), [-135, 0, 135]) % 3
    costs = np.where((sector == np.arange(3)[:, None, None]) | (radii(104) < 49), 0, np.inf)
    found = primal_dual(TotalVariation(Simplex(costs), np.hypot(y, x) < 50.5, scheme=scheme))
    half = 50 / 2**0.5
    assert found.energy / 2 == pytest.approx(50 + half + 3**0.5 * half, rel=0.02)
    first_row_of_two = np.argmax(found.x.argmax(axis=0)[:, 51] != 0)
    assert first_row_of_two == pytest.approx(51.5 - half + half / 3**0.5, abs=4)
