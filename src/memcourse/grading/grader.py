"""The tools of a grading function: seeded inputs, traced launches, comparisons and budgets."""

import traceback
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from memcourse import kernels
from memcourse.backends.tracer.records import Access, Trace
from memcourse.errors import CourseError, KernelError, Line
from memcourse.grading.on_gpu import Rerun
from memcourse.grading.verdicts import Evidence, Wrong

_UNWRITTEN_INTEGER = 113  # fits every integer type
_ONE_BLOCKS_SHARE = 0.9  # so an exercise's largest launch needs work for several blocks


class Grader:
    def __init__(self, name: str) -> None:
        self.rng = np.random.default_rng(zlib.crc32(name.encode()))
        self.case = ""  # the inputs being tried, for messages: "A is 70 × 45"
        self.notes: list[str] = []  # shown on a pass
        self.evidence: Evidence = None  # shown on a pass
        self.rerun: Rerun | None = None
        self._launches: list[Trace] = []
        self._given: list[tuple[np.ndarray, np.ndarray]] = []

    def random(self, shape: Any, dtype: Any = np.float64, order: Any = "C") -> np.ndarray:
        """Distinct-looking values: floats in [0.5, 1.5), or integers in [1, 100)."""
        whole = np.dtype(dtype).kind in "iu"
        values = self.rng.integers(1, 100, shape) if whole else self.rng.random(shape) + 0.5
        return np.array(values, dtype, order=order)

    def given(self, shape: Any, dtype: Any = np.float64, order: Any = "C") -> np.ndarray:
        """A random input that the answer must leave as it is."""
        return self.protect(self.random(shape, dtype, order))

    def protect(self, array: np.ndarray) -> np.ndarray:
        self._given.append((array, array.copy()))
        return array

    def blank(self, shape: Any, dtype: Any = np.float64, order: Any = "C") -> np.ndarray:
        """An output that shows where nothing was written."""
        fill = np.nan if np.dtype(dtype).kind == "f" else _UNWRITTEN_INTEGER
        return np.full(shape, fill, dtype, order=order)

    def require(self, holds: Any, problem: str, hint: str = "", evidence: Evidence = None) -> None:
        if not holds:
            raise Wrong(problem, hint, evidence)

    def call(self, answer: Any, *arguments: Any) -> Any:
        """Run the learner's Python function. Whatever it raises becomes the verdict."""
        self.require(callable(answer), f"A function was expected, not a {type(answer).__name__}.")
        try:
            result = answer(*arguments)
        except (CourseError, Wrong):
            raise
        except Exception as error:
            home = getattr(getattr(answer, "__code__", None), "co_filename", None)
            own = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == home]
            line = Line(own[-1].name, own[-1].lineno or 0, own[-1].line or "") if own else ""
            raise Wrong(
                f"Your code raised {type(error).__name__}: {error}", f"    {line}"
            ) from None
        self._require_inputs_unchanged()
        return result

    def call_for_number(self, answer: Any, *arguments: Any) -> Any:
        """`call`, for an answer that must return one number."""
        got = self.call(answer, *arguments)
        self.require(np.isscalar(got), f"Your function returns {got!r:.60}.", "Return one number.")
        return got

    def _require_inputs_unchanged(self) -> None:
        intact = all(np.array_equal(now, before) for now, before in self._given)
        self.require(intact, "Your code changed one of its inputs.", "Write only to the output.")

    def launch(
        self, answer: Any, grid: Any, block: Any, *arguments: Any, shared_mem: int = 0, **limit: int
    ) -> Trace:
        """Trace `answer[grid, block, shared_mem](*arguments)`."""
        rerun = Rerun(answer, arguments, (grid, block, shared_mem))
        trace = kernels.trace(answer, grid, block, arguments, shared_mem, **limit)
        self._launches.append(trace)
        return self._traced(trace, rerun)

    def launch_policy(
        self, answer: Any, grid: Any, block: Any, *arguments: Any, item: str = "element"
    ) -> Trace:
        """`launch`, where a race is the mapping's fault and advice about the body would mislead."""
        try:
            return self.launch(answer, grid, block, *arguments)
        except KernelError as error:
            if error.problem.startswith("Race"):
                error.advice = f"Two threads took one {item}. Where does each start, and jump to?"
            raise

    def loop(self, n: Any, answer: Any, *arguments: Any, on: str = "gpu") -> Trace:
        """Trace `parallel_for(n, answer, *arguments)`."""
        rerun = Rerun(answer, arguments, n, is_loop=True)
        return self._traced(kernels.trace_for(n, answer, *arguments, on=on), rerun)

    def _traced(self, trace: Trace, rerun: Rerun) -> Trace:
        self._require_inputs_unchanged()
        if trace.on == "gpu":
            self.rerun = rerun.after(trace)
        return trace

    def require_blocks_share(self) -> None:
        """A kernel that leaves everything to one block has right values and a clean pattern."""
        if largest := max(self._launches, key=lambda t: t.counts().sectors, default=None):
            self.case = ""
            self.require(
                largest.busiest_block <= _ONE_BLOCKS_SHARE * largest.counts().sectors,
                "The values are right, but one block does all the work.",
                "A block runs on one small part of the GPU. What are the others doing?",
            )

    def equal(self, got: Any, want: Any, name: str, hint: str = "") -> None:
        """Compare with the oracle, allowing for rounding in another order of summation."""
        subject = name.replace("the ", "The ", name.startswith("the "))
        self.require(got is not None, f"{subject} is None.", "Is a `return` missing?")
        got, want = np.asarray(got), np.asarray(want)
        self.require(got.dtype.kind in "biuf", f"{subject} does not hold numbers.", hint)
        wanted = f"not {want.shape}" if want.ndim else "where one number is needed"
        self.require(got.shape == want.shape, f"{subject} has shape {got.shape}, {wanted}.", hint)
        if got.dtype.kind != "f":
            wrong, blank = got != want, got == _UNWRITTEN_INTEGER
        else:
            tolerance = 1e-4 if got.dtype == np.float32 else 1e-9
            scale = np.abs(want).mean() if want.size else 0
            wrong, blank = ~np.isclose(got, want, tolerance, tolerance * scale), np.isnan(got)
        if not wrong.any():
            return
        if not got.ndim:
            raise Wrong(f"{subject} is {got:.6g}, which is not right.", hint)
        first = tuple(np.argwhere(wrong)[0])
        place = f"{name}[{', '.join(map(str, first))}]"
        share = f"{wrong.sum():,} of {wrong.size:,} elements of {name}"
        if blank[wrong].all():
            problem = f"{share} were never given a value, the first being {place}."
            raise Wrong(problem, "Is every element written, and written before it is added to?")
        detail = f"{place} is {got[first]:.6g}, and should be {want[first]:.6g}"
        raise Wrong(f"{share} are wrong: {detail}.", hint)

    def _budget(
        self, trace: Trace, accesses: list[Access], over: Callable[[Access], str], hint: str
    ) -> None:
        ranked = sorted(accesses, key=lambda access: -access.counts.excess)
        for access in ranked:
            if budget := over(access):
                per = "request" if trace.on == "gpu" else "32 accesses"
                problem = (
                    f"The values are right, but the {access.kind} of `{access.array}` takes "
                    f"{trace.cost(access)} per {per}, and {budget}.\n    {access.line}"
                )
                raise Wrong(problem, hint, (trace, access))
        if ranked:
            self.evidence = trace, ranked[0]

    def packed(self, trace: Trace, hint: str, *arrays: str, spare: float = 2) -> None:
        """Global accesses are coalesced, or in a host trace cached.

        Each request may take `spare` sectors beyond the fewest, for rows that start mid-sector.
        """

        def over(access: Access) -> str:
            counts = access.counts
            enough = f"{counts.fewest_sectors / counts.requests:.2g} would hold its data"
            return enough if counts.excess > spare * counts.requests else ""

        chosen = [a for a in trace.accesses if not arrays or a.array in arrays]
        self._budget(trace, [a for a in chosen if a.space == "global"], over, hint)

    def conflict_free(self, trace: Trace, hint: str) -> None:
        """On-chip loads and stores have no bank conflicts."""
        on_chip = [a for a in trace.accesses if a.space == "shared" and a.kind != "atomic"]
        self._budget(
            trace, on_chip, lambda a: "has bank conflicts" * (a.counts.conflicts > 0), hint
        )

    def at_most(self, used: float, budget: float, what: str, hint: str) -> None:
        """Any other budget. `what` is a plural, such as "stores to `out`"."""
        problem = f"The values are right, but it takes {used:,g} {what}; the budget is {budget:,g}."
        self.require(used <= budget, problem, hint)
