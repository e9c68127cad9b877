"""Queue a launch of the learner's own kernel: `estimate` times it, and the tracer runs it.

A launch that is too large to trace is still timed. The CPU back end can compute the values of a
`parallel_for`. Any other such launch leaves its results absent.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from memcourse.machine.errors import KernelError
from memcourse.models.cupy import durations
from memcourse.models.cupy.device import Model, Queued
from memcourse.models.cupy.errors import NoValues
from memcourse.models.cupy.log import Lane
from memcourse.models.cupy.uses import Use, address_of
from memcourse.models.cupy.values import NUMPY_RATE, Work
from memcourse.models.estimates import tensor_cores
from memcourse.models.estimates.estimating import estimated
from memcourse.models.estimates.results import Estimate
from memcourse.models.estimates.steering import Roles, roles_of
from memcourse.tracer.accesses import observed_by
from memcourse.tracer.arguments import Pointer
from memcourse.tracer.batches import MOST_THREADS
from memcourse.tracer.jobs import Job
from memcourse.tracer.limits import WARP
from memcourse.tracer.operands import Operand
from memcourse.tracer.ptx.launching import PtxJob
from memcourse.tracer.python import PythonJob
from memcourse.tracer.records import Trace

# About how many instructions each of these runs in a second: of one thread, or one after another.
_TRACER_RATE, _TRACER_SERIAL_RATE, _CPU_RATE = 1e8, 1e5, 1e9
_TILE_WORK = 10  # an instruction on whole tiles takes the tracer about this many times as long


class _Estimates(dict[Hashable, tuple[Estimate, tuple[int, int]]]):
    """Those that have been made in this block, each with the pinned bytes read and written."""


class _Traces(dict[Trace, Trace]):
    """Equal traces are kept once, so a loop of launches takes little memory."""


def _program(job: Job) -> Hashable:
    assert isinstance(job, PythonJob | PtxJob)
    return job.program if isinstance(job, PythonJob) else job.compiled.program


def _signature(job: Job) -> Hashable:
    """All that decides the time of a launch, apart from the values in its arrays."""
    places: dict[int, int] = {}

    def of(value: Any) -> Hashable:
        if not isinstance(value, Operand | Pointer):
            return bytes(value) if isinstance(value, bytes) else value.tobytes()
        memory = value.flat if isinstance(value, Pointer) else value.host
        assert memory is not None
        address = address_of(memory)
        form = value.offset if isinstance(value, Pointer) else (value.shape, value.strides)
        return form, memory.nbytes, address % 128, places.setdefault(address, len(places))

    if isinstance(job, PythonJob):
        return job.program, job.launch, *map(of, job.arguments)
    assert isinstance(job, PtxJob)
    pieces = [piece for parameter in job.parameters for piece in parameter]
    return job.compiled.program, job.launch, *map(of, [*pieces, *job.symbols.values()])


def _tracing_seconds(job: Job, found: Estimate | None) -> float:
    if job.launch.threads > MOST_THREADS:
        return math.inf
    each = _TILE_WORK if tensor_cores.are_used_by(job) else 1
    instructions = found.instructions * each if found else 0
    in_turn = instructions / math.ceil(job.launch.threads / WARP)
    return instructions * WARP / _TRACER_RATE + in_turn / _TRACER_SERIAL_RATE


@dataclass
class Submission:
    model: Model
    prepare: Callable[[], Job]
    kernel: Any  # for its launch bounds and its compiler's options
    on_cpu: Callable[[], None] | None

    def queue(self, lane: Lane) -> None:
        model, job = self.model, self.prepare()
        model.compiling(_program(job))
        roles = roles_of(job)
        uses = model.uses(roles.read, roles.written)
        with model.kernel(lane, uses) as queued:
            found = None if model.rates.speeds.device_GBps else self._timed(job, roles, queued)
            seconds, is_unsized = _tracing_seconds(job, found), queued.doubt and not found
            if model.will_trace(uses, seconds) and not (is_unsized and model.is_demo):
                self._trace(job, uses)
                return
            queued.is_traced = False
            model.advice |= dict.fromkeys(found.advice if found else ())
            if self.on_cpu and found:
                seconds = found.instructions * WARP / _CPU_RATE + found.dram_bytes / NUMPY_RATE
            run = self._on_threads if self.on_cpu and found else job.trace
            model.do(Work(run, uses, math.inf if is_unsized else seconds), is_large=True)

    def _timed(self, job: Job, roles: Roles, queued: Queued) -> Estimate | None:
        model = self.model
        try:
            model.values.require(steering := model.uses(roles.steering, []))
            kinds = tuple(use.allocation.kind for use in queued.uses)
            limits = [getattr(self.kernel, name, ()) for name in ("launch_bounds", "options")]
            key = _signature(job), kinds, *map(tuple, limits), model.values.version(steering)
            if key not in (known := model.part(_Estimates)):
                found = self._estimate(queued.uses)
                known[key] = found, self._pinned_bytes(found)
        except NoValues:
            queued.doubt = f"`{job.name}`, which is steered by values too large to compute"
            return None
        except KernelError as error:
            if error.kind and (model.is_demo or job.launch.threads > MOST_THREADS):
                raise
            queued.doubt = f"this launch. {error.problem.removesuffix('.')}"
            return None
        found, queued.over_the_link = known[key]
        if refusal := tensor_cores.unrated(job, found.device):
            queued.doubt = f"this launch. {refusal.problem.removesuffix('.')}"
        else:
            queued.busy = durations.busy(found)
            model.doubts |= dict.fromkeys(found.doubts)
        return found

    def _pinned_bytes(self, found: Estimate) -> tuple[int, int]:
        """A sector that is read many times is taken to cross the link once."""
        read = written = 0
        for (address, writes), nbytes in found.sector_bytes.items():
            allocation = self.model.allocations.holding(address)
            if allocation and allocation.kind == "pinned":
                read += 0 if writes else min(int(nbytes), allocation.size)
                written += int(nbytes) * writes
        return read, written

    def _on_threads(self) -> None:
        assert self.on_cpu
        self.model.is_on_cpu = True
        try:
            self.on_cpu()
        finally:
            self.model.is_on_cpu = False

    def _estimate(self, uses: list[Use]) -> Estimate:
        given = self.kernel, self.model.rates.device, self.model.allowance
        try:
            return estimated(self.prepare(), *given, with_gains=False)
        except KernelError:  # it may come from values that are not computed yet
            reads = [use for use in uses if not use.writes]
            if self.model.values.are_ready(reads):
                raise
        self.model.values.require(reads)
        return estimated(self.prepare(), *given, with_gains=False)

    def _trace(self, job: Job, uses: list[Use]) -> None:
        """Only the elements that it touches count, so two kernels may share one argument."""
        touched: dict[tuple[int, bool], tuple[np.ndarray, np.ndarray]] = {}

        def note(data: np.ndarray, positions: np.ndarray, writes: bool) -> None:
            if (id(data), writes) not in touched:
                touched[id(data), writes] = data, np.zeros(data.size, bool)
            touched[id(data), writes][1][positions] = True

        self.model.values.require(uses)
        with observed_by(note):
            trace = job.trace()
        self.model.launches.append(self.model.part(_Traces).setdefault(trace, trace))
        symbols = getattr(job, "symbols", {}).values()  # the tracer does not report these reads
        uses[:] = self.model.uses([s.flat for s in symbols if getattr(s, "const", False)], [])
        for (_, writes), (data, chosen) in touched.items():
            offsets = np.flatnonzero(chosen) * data.itemsize
            uses += self.model.allocations.uses(data, writes, offsets)
