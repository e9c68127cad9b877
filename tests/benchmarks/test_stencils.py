"""Module 15's kernels and conversions, on shapes that the lecture does not use."""

import functools

import numpy as np
import pytest

from benchmarks.common import lesson
from memcourse import CourseError, modelled_gpu, trace
from memcourse.language.source import define
from memcourse.machine import course
from memcourse.support.m15_stencils import matrices, steps
from memcourse.support.m15_stencils.wide import wide
from memcourse.teaching import notebooks
from tests import generated

COVERS = {
    "direct": (32, 8, 1),
    "with_tile": (32, 8, 1),
    "marching": (32, 8, 8),
    "wide": (128, 8, 4),
}
LAUNCHERS = [trace, pytest.param(generated.launch, marks=[generated.needs_nvrtc, pytest.mark.slow])]
SHAPE = (3, 4, 25)


@functools.cache
def kernels():
    """The lecture's kernels, without the calls that end their cells."""
    names = lesson("15") | {"wide": wide}
    for cell in notebooks.read(course.shipped() / "modules/15_stencils.ipynb").cells:
        if cell.cell_type == "code" and "@kernel" in cell.source:
            parts = [part for part in cell.source.split("\n\n\n") if "def " in part]
            define("\n\n\n".join(parts) + "\n", "__name__", names)
    return names


def dense(matrix):
    starts, columns, values = matrix
    A = np.zeros((len(starts) - 1,) * 2)
    A[np.repeat(np.arange(len(A)), np.diff(starts)), columns] = values
    return A


@pytest.mark.parametrize("launch", LAUNCHERS)
@pytest.mark.parametrize("name", COVERS)
def test_each_stencil_takes_ragged_grids(name, launch):
    with_slices = lesson("15", "show-slices")["with_slices"]
    for shape in (1, 1, 4), (9, 11, 132):
        u, out = np.random.default_rng(0).random((2, *shape), np.float32)
        grid = steps.grid_for(shape, COVERS[name])
        launch(kernels()[name], grid, (32, 8), (u, out, *steps.WEIGHTS))
        np.testing.assert_allclose(out, with_slices(u, *steps.WEIGHTS), rtol=1e-5)


@pytest.mark.parametrize("launch", LAUNCHERS)
@pytest.mark.parametrize("make", [matrices.grid_matrix, matrices.power_law_matrix])
def test_each_format_gives_the_dense_product(make, launch):
    matrix, k = make(np, SHAPE), kernels()
    x = steps.vectors(np, matrix)[0]
    for kernel, stored in [
        (k["row_per_thread"], matrix),
        (k["sharing"](4), matrix),
        (k["sharing"](32), matrix),
        (k["ell"], matrices.to_ell(np, matrix)),
        (k["short_ell"], matrices.to_ell(np, matrix, np.int16)),
        (k["sliced_ell"], matrices.to_sliced(np, matrix)),
        (k["sliced_ell"], matrices.to_sliced(np, matrix, longest=5, window=64)),
    ]:
        launch(kernel, 40, 256, (*stored, x, y := np.zeros_like(x)))
        np.testing.assert_allclose(y, dense(matrix) @ x, rtol=1e-5)


def test_the_grids_matrix_joins_each_point_to_those_around_it():
    points = np.indices(SHAPE).reshape(3, -1).T
    near = (abs(points[:, None] - points) <= 1).all(axis=2)
    assert np.array_equal(dense(matrices.grid_matrix(np, SHAPE)) != 0, near)


@pytest.mark.parametrize("launch", LAUNCHERS)
def test_mixed_numbers_keep_the_problem_and_scatter_the_gather(launch):
    matrix, results = matrices.grid_matrix(np, (2, 2, 160)), []
    for group in 1, 640:
        tables = matrices.renumbered(np, *matrices.to_ell(np, matrix), group)
        x, y = np.ones((2, 640), np.float32)
        launch(kernels()["ell"], 3, 256, (*tables, x, y))
        results.append((np.sort(y), trace(kernels()["ell"], 3, 256, (*tables, x, y)).counts("x")))
    assert np.array_equal(results[0][0], results[1][0])
    assert results[1][1].sectors > 3 * results[0][1].sectors


def test_a_distance_that_does_not_fit_is_refused():
    with pytest.raises(CourseError, match="wider type than int8"):
        matrices.to_ell(np, matrices.grid_matrix(np, (2, 2, 100)), np.int8)


def test_the_model_refuses_the_large_matrices():
    with modelled_gpu(), pytest.raises(CourseError, match="too large for the model"):
        matrices.grid_matrix(np)
