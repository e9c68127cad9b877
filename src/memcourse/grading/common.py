"""What the grading functions of several modules use."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import numpy as np

from memcourse.figures import coverage
from memcourse.grading.grader import Grader
from memcourse.grading.verdicts import Wrong, later
from memcourse.kernels.cuda_kernels import CudaKernel
from memcourse.machine.errors import KernelError
from memcourse.tracer.records import Trace

draw_coverage = later(coverage.draw_coverage)


def ceil_div(n: int, size: int) -> int:
    return -(-n // size)


def require_cpp(g: Grader, answer: Any, name: str | None = None) -> None:
    """`name` is the kernel's, for the hint."""
    shown = f'"{name}"' if name else "name"
    hint = f"Pass `cuda_kernel(source, {shown})` to `check`."
    g.require(isinstance(answer, CudaKernel), "This exercise needs a kernel in CUDA C++.", hint)


def read_row(i: int, A: Any, sums: Any) -> None:
    total = 0.0
    for j in range(A.shape[1]):
        total += A[i, j]
    sums[i] = total


def read_particle(i: int, P: Any, sums: Any) -> None:
    read_row(i, P, sums)


def read_column(j: int, A: Any, sums: Any) -> None:
    total = 0.0
    for i in range(A.shape[0]):
        total += A[i, j]
    sums[j] = total


def stored_once(g: Grader, trace: Trace, array: Any, hint: str) -> None:
    """Require one store for each element of an output whose values are already correct."""
    if (stores := g.writes(trace, array).elements) > array.size:
        problem = f"`{g.name_of(array)}` has {array.size:,} elements, and gets {stores:,} stores"
        raise Wrong(f"The values are correct, but some stores are repeated: {problem}.", hint)


def require_bandwidth(g: Grader, got: Any, want: float, hint: str) -> None:
    """Compare within 0.5%, so that the learner may round."""
    got = g.number(got)
    problem = f"Your function returns {got:.6g} GB/s, which is not correct."
    g.require(abs(got - want) <= 0.005 * want, problem, hint)


def require_doubles(g: Grader, got: Any, want: Any, subject: str) -> None:
    """Reject values that have passed through a shorter float, which `g.equal` may allow for."""
    with suppress(TypeError, ValueError), np.errstate(all="ignore"):  # `g.equal` reports these
        got, want = np.asarray(got), np.asarray(want)
        is_short = got.dtype in (np.float16, np.float32)
        is_rounded = np.array_equal(got, want.astype(np.float32)) and not np.array_equal(got, want)
        problem = f"{subject} have been rounded to fewer digits than a double has."
        g.require(not (is_short or is_rounded), problem, "Does each of your arrays hold float64?")


def require_once_each(runs: np.ndarray, items: str, hint: str) -> None:
    """Report the items that were skipped or repeated. `runs` says how often each was worked on.

    If `runs` holds anything but counts, the arithmetic is wrong, and that is left to the caller.
    """
    whole = np.rint(runs)
    if not np.allclose(runs, whole) or whole.min(initial=0) < 0:
        return
    faults = [
        f"{missed.sum():,} of {whole.size:,} {items} were {fault}. "
        f"The first is at index {np.argwhere(missed)[0].tolist()}."
        for fault, missed in (("skipped", whole == 0), ("repeated", whole > 1))
        if missed.any()
    ]
    if faults:
        drawn = whole if whole.ndim == 1 else whole.reshape(len(whole), -1)
        too_thin = max(drawn.shape) > 30 * min(drawn.shape)
        raise Wrong("\n".join(faults), hint, None if too_thin else draw_coverage(drawn))


def require_scaled_once(got: np.ndarray, before: np.ndarray, factors: Any, hint: str) -> None:
    """`require_once_each`, for positive elements that were to be multiplied by `factors`."""
    with np.errstate(all="ignore"):
        require_once_each(np.log(got / before) / np.log(factors), "elements", hint)


@contextmanager
def own_advice(g: Grader, array: Any, advice: str, kind: str = "Race") -> Iterator[None]:
    """Replace the tracer's advice for a fault on `array`, where the task has a better one."""
    try:
        yield
    except KernelError as error:
        if error.kind == kind and error.array == g.name_of(array):
            error.advice = advice
        raise


def races_as_repeats(g: Grader, array: Any, item: str) -> AbstractContextManager[None]:
    """Explain a race on `array` as repeated work, since advice about atomics would mislead."""
    return own_advice(
        g,
        array,
        f"Two threads took one {item}, so the work on it is repeated. "
        "At which index does each thread start, and which does it take next?",
    )
