"""The general path, against closed forms and SciPy's optimisers."""

import numpy as np
import pytest
from scipy import ndimage, optimize, sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import delineo as dl
from delineo.energies import Absolute, Convex, Linear, Norms, Simplex, Squares, gradient_matrix
from delineo.solvers import primal_dual

FORMS = [np.asarray, sparse.csr_matrix, sparse.coo_array, aslinearoperator]


def system(scale=1):
    rng = np.random.default_rng(0)
    return rng.normal(0, scale, (30, 12)), rng.normal(0, 1, 30)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
@pytest.mark.parametrize("form", FORMS)
def test_ridge_regression(form, scale):
    matrix, target = system(scale)
    problem = Convex(Squares(0, scale**2), [(Squares(target), form(matrix))])
    found = primal_dual(problem, tolerance=1e-10)
    exact = np.linalg.solve(matrix.T @ matrix + scale**2 * np.eye(12), matrix.T @ target)
    assert found.converged
    np.testing.assert_allclose(found.x * scale, exact * scale, atol=1e-4)
    assert found.bound <= problem.energy(exact) + 1e-9 <= found.energy + 2e-9


@pytest.mark.parametrize("form", FORMS)
def test_least_absolute_deviations_on_the_simplex(form):
    matrix, target = system()
    costs, eye = np.linspace(0, 1, 12), np.eye(30)
    exact = optimize.linprog(
        np.append(costs, np.ones(30)),
        np.block([[matrix, -eye], [-matrix, -eye]]),
        np.append(target, -target),
        [np.append(np.ones(12), np.zeros(30))],
        [1],
    )
    problem = Convex(Simplex(costs), [(Absolute(target), form(matrix))])
    found = primal_dual(problem)
    assert found.bound - 1e-9 <= exact.fun <= found.energy + 1e-9 < exact.fun * (1 + 1.1e-3)


def test_deblurring_with_two_operators_and_a_warm_start():
    truth = np.pad(np.ones((8, 10)), 6)

    def blur(x):
        return ndimage.gaussian_filter(x.reshape(truth.shape), 1.5, mode="wrap").ravel()

    terms = [
        (Squares(blur(truth)), LinearOperator((truth.size,) * 2, blur, blur)),
        (Norms(2, 1e-3), gradient_matrix(truth.shape)),
    ]
    problem = Convex(Linear(np.zeros(truth.shape), 0, 2), terms)
    found = primal_dual(problem)
    assert found.converged
    assert np.abs(found.x - truth).mean() < np.abs(blur(truth) - truth.ravel()).mean() / 20
    assert primal_dual(problem, start=found).iterations < found.iterations / 2


def test_a_function_of_ones_own():
    class NotNegative:
        def value(self, x):
            return 0 if x.min() >= 0 else np.inf

        def prox(self, x, step):
            return np.maximum(x, 0)

    matrix, target = system()
    found = primal_dual(Convex(NotNegative(), [(Squares(target), matrix)]), iterations=500)
    np.testing.assert_allclose(found.x, optimize.nnls(matrix, target)[0], atol=1e-6)
    assert (found.bound, found.converged) == (-np.inf, False)  # it has no conjugate


def test_a_constraint_on_the_product():
    matrix, _ = system()
    problem = Convex(Squares(np.ones(12)), [(Linear(0, -1, 1), matrix)])
    exact = optimize.minimize(
        lambda x: np.square(x - 1).sum() / 2,
        np.zeros(12),
        constraints=optimize.LinearConstraint(matrix, -1, 1),
    )
    found = primal_dual(problem)
    assert found.converged
    assert found.energy == pytest.approx(exact.fun, rel=1e-3)


def test_a_minimum_of_0_and_no_minimum():
    matrix, _ = system()
    found = primal_dual(Convex(Linear(0, 0, 2), [(Squares(matrix.sum(axis=1)), matrix)]))
    assert (found.converged, found.bound) == (True, 0)
    np.testing.assert_allclose(found.x, 1, atol=1e-4)
    found = primal_dual(Convex(Linear(0), [(Linear(0, 50, 60), np.ones((1, 20)))]), iterations=99)
    assert (found.converged, found.energy, found.gap) == (False, np.inf, np.inf)


@pytest.mark.parametrize(
    ("f", "terms", "message"),
    [
        (Squares(0), [], "pairs"),
        (Squares(0), (Squares(0), np.eye(3)), "pairs"),
        (Squares([1, 2]), [(Squares(0), np.eye(3))], "K needs 3"),
        (Squares(0), [(Squares(0), np.eye(3)), (Squares(0), np.eye(4))], "size of x"),
        (Squares(0), [(Norms(2), np.eye(3))], "divisor"),
        (Squares(0), [(Squares(0), [[np.nan]])], "finite"),
        (Squares(0), [(np.eye(3), Squares(0))], "place of K"),
        (Squares(0), [(Squares(0), LinearOperator((3, 3), abs))], "rmatvec"),
        (abs, [(Squares(0), np.eye(3))], "value and prox"),
    ],
)
def test_a_bad_problem_is_named(f, terms, message):
    with pytest.raises(dl.InputError, match=message):
        Convex(f, terms)
