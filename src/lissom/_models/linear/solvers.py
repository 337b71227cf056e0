"""Choosing the solver of a linear problem, and running it at a given or a selected `lam`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from lissom._kernels.records import Floats
from lissom._models.linear.elastic_net import DegenerateResponseError, ElasticNetSolver
from lissom._models.linear.lasso import LassoSolver
from lissom._models.linear.penalty import Penalty
from lissom._models.linear.problem import LinearProblem
from lissom._models.linear.ridge import can_decompose, compute_ridge_path, solve_ridge
from lissom._models.linear.selection import PathSolver, select_lam
from lissom._models.linear.solution import LinearSolution
from lissom._models.linear.splits import Fold, split_problem
from lissom._run.validation import InputError

MAX_DENSIFIED_SIZE = 2**20  # rows times columns of a sparse X that the lasso treats as dense


class Tuning(NamedTuple):
    """How to select `lam`."""

    criterion: str
    grid: Floats | None
    cv: int | list[Fold]
    seed: int


def solve_at_lam(problem: LinearProblem, penalty: Penalty, lam: Floats) -> Iterator[LinearSolution]:
    """`lam` has a value for each response, and is 0 for all of them or for none."""
    is_unpenalized = problem.sample.family.is_least_squares and not lam.any()
    if is_unpenalized or _is_direct_ridge(problem, penalty):
        yield solve_ridge(problem, lam, penalty)
        return
    for indices, subproblem in _split_responses(problem, penalty):
        if solver := _build_solver(subproblem, penalty, []):
            yield solver.solve(lam[indices])


def solve_by_tuning(
    problem: LinearProblem, penalty: Penalty, tuning: Tuning
) -> Iterator[LinearSolution]:
    is_direct = _is_direct_ridge(problem, penalty)
    if tuning.criterion == "loocv":
        if not penalty.factors.all():
            raise InputError("lam='loocv' needs a positive penalty_factor. Use lam='cv'.")
        if not (family := problem.sample.family).is_least_squares:
            raise InputError(f"lam='loocv' does not apply to family={family.name!r}. Use lam='cv'.")
    if tuning.criterion == "loocv" or (tuning.criterion == "auto" and is_direct):
        yield solve_ridge(problem, None, penalty, tuning.grid)
        return
    for _, group in _split_responses(problem, penalty):
        for subproblem, folds in split_problem(group, tuning.cv, tuning.seed):
            if solver := _build_solver(subproblem, penalty, folds):
                lam, path, converged = select_lam(solver, tuning.grid, tuning.criterion == "1se")
                solution = solve_ridge(subproblem, lam, penalty) if is_direct else solver.solve(lam)
                yield replace(solution, cv_path=path, converged=solution.converged * converged)


def compute_path_coef(
    problem: LinearProblem, penalty: Penalty, solution: LinearSolution, lam: Floats
) -> Floats:
    """Return the coefficients, of shape `(responses, penalties, columns)`."""
    if solution.decomposition is not None and problem.sample.family.is_least_squares:
        return compute_ridge_path(solution.decomposition, lam)
    solver_type = LassoSolver if _is_direct_lasso(problem, penalty) else ElasticNetSolver
    return solver_type(problem, penalty, []).compute_path(lam)


def _is_direct_ridge(problem: LinearProblem, penalty: Penalty) -> bool:
    is_regular = problem.sample.family.is_least_squares and bool(penalty.factors.all())
    return is_regular and penalty.l1_ratio == 0 and can_decompose(problem)


def _is_direct_lasso(problem: LinearProblem, penalty: Penalty) -> bool:
    sample = problem.sample
    is_regular = sample.family.is_least_squares and sample.has_intercept and penalty.factors.all()
    is_dense = not sample.is_sparse or problem.n * problem.coef_count <= MAX_DENSIFIED_SIZE
    return bool(is_regular and is_dense and penalty.l1_ratio == 1)


def _split_responses(
    problem: LinearProblem, penalty: Penalty
) -> Iterator[tuple[slice, LinearProblem]]:
    """Yield the subproblems that one solver can take, with their slices of the responses."""
    if len(problem.responses) == 1 or _is_direct_lasso(problem, penalty):
        yield slice(None), problem
        return
    for index, responses in enumerate(problem.responses[:, None]):
        subproblem = LinearProblem.from_sample(problem.sample, responses, problem.runner.quiet)
        yield slice(index, index + 1), subproblem


def _build_solver(problem: LinearProblem, penalty: Penalty, folds: list[Fold]) -> PathSolver | None:
    """Return None for a response of a batch that has no finite fit."""
    if _is_direct_lasso(problem, penalty):
        return LassoSolver(problem, penalty, folds)
    try:
        return ElasticNetSolver(problem, penalty, folds)
    except DegenerateResponseError:
        if problem.sample.layout.shape:
            return None
        raise
