"""Run PTX for a sample: count its instructions, note its waits, and shorten its long loops."""

import weakref
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from memcourse.kernels.compilers import assembling
from memcourse.models.estimates import tensor_cores, uneven
from memcourse.models.estimates.recording import Recording
from memcourse.models.estimates.trips import Gap, Trips, widened
from memcourse.tracer.ptx import flow
from memcourse.tracer.ptx.executor import Batch, Invocation
from memcourse.tracer.ptx.frames import PtxFrame, Step, reader
from memcourse.tracer.ptx.program import Code
from memcourse.tracer.ptx.syntax import Instruction
from memcourse.tracer.ptx.types import TYPES

# NVIDIA's assembler makes these part of other instructions. An access is counted when it is made.
_FREE = {"mov", "cvta", "ld", "ldu", "st", "atom", "red", "cp", "ret", "nounroll"}
_FREE |= {"ldmatrix", "stmatrix", "wmma"}
_SPECIAL = {"ex2", "lg2", "sin", "cos", "tanh", "rsqrt", "rcp", "sqrt", "div", "rem"}
_LOADS = ("ld", "ldu", "atom")


def _is_float(instruction: Instruction) -> bool:
    return any(word in TYPES and TYPES[word].is_float for word in instruction.modifiers)


def _cost(instruction: Instruction) -> dict[str, float]:
    """About how many machine instructions this becomes, by the unit that runs them."""
    opcode, words = instruction.opcode, instruction.modifiers
    if tensor_cores.is_product(instruction):
        return tensor_cores.cost(instruction)
    if opcode in _FREE or (opcode == "cvt" and not _is_float(instruction)) or "wide" in words:
        return {}
    if opcode == "shfl":
        return {"issue": 1, "shuffles": 1}
    if opcode in _SPECIAL:  # an exact result takes a first guess and several corrections
        count = 1 if "approx" in words else 9 if _is_float(instruction) else 18
        return {"issue": count, "special": 1, "float64": count * ("f64" in words)}
    if opcode == "cvt" and words[-2:] not in (["f32", "s32"], ["f32", "u32"]):
        return {"issue": 1, "special": 1}
    return {"issue": 1, "float64": "f64" in words, "float32": "f32" in words}


def _costs(code: Code, copies: int) -> dict[str, float]:
    """A loop whose trips the assembler groups counts and tests only once for all its `copies`."""
    total: Counter[str] = Counter()
    for instruction in code.stretch.instructions:
        counts = instruction.opcode in ("add", "setp", "bra") and not _is_float(instruction)
        share = 1 / 4 if counts and copies > 1 else 1
        total.update({unit: n * share for unit, n in _cost(instruction).items()})
    return dict(total)


def _ways_out(loop: list[flow.Stretch]) -> list[Instruction]:
    """The comparisons that decide whether a loop ends."""
    writers = {name: i for stretch in loop for i in stretch.body for name in i.writes}
    found = []
    for stretch in loop:
        if stretch.end and stretch.end.opcode == "bra" and not {*stretch.after} <= {*loop}:
            near = writers | {name: i for i in stretch.body for name in i.writes}

            def sources(name: str, near: dict[str, Instruction] = near) -> list[str]:
                return near[name].reads if name in near and "pred" in near[name].modifiers else []

            names = sorted(flow.reachable(stretch.end.reads, sources) & near.keys())
            found += [near[name] for name in names if "pred" not in near[name].modifiers]
    return found


def _claims(end: flow.Stretch) -> bool:
    """Whether a loop adds to a counter in memory, as one that takes work from a queue does."""
    return any(i.opcode == "atom" and "add" in i.modifiers for s in end.loop for i in s.body)


class _Plan:
    """What a sample needs to know about one function."""

    def __init__(self, codes: list[Code], recording: Recording) -> None:
        self._recording = weakref.proxy(recording)  # a plan refers to itself, so it is freed late
        self.gaps: dict[Instruction, Gap] = {}
        self.loading: set[str] = set()  # the registers that depend on a load which is on its way
        copies = Counter(code.stretch.end for code in codes if code.stretch.end)
        self.costs = [_costs(c, copies[c.stretch.end] if c.stretch.end else 1) for c in codes]
        loops = [c.stretch for c in codes if c.stretch.loop and (not c.polls or _claims(c.stretch))]
        self.ran: set[int] = set()  # the positions of stretches
        machine = recording.assembled
        self.operations = [
            machine.operations(c.stretch.instructions) if machine else {} for c in codes
        ]
        for code, costs, operations in zip(codes, self.costs, self.operations, strict=True):
            if any("local" in i.modifiers and i.opcode in ("ld", "st") for i in code.stretch.body):
                # An array that is kept in registers takes several instructions to index.
                costs["issue"] = max(costs.get("issue", 0), operations.get("other", 0))
            reads = {kind: n for kind, n in operations.items() if kind.startswith("constant")}
            costs |= reads | {"issue": costs.get("issue", 0) + sum(reads.values())}
        self.in_loops = {stretch.position for code in codes for stretch in code.stretch.loop}
        self.ways_out = {end.position: _ways_out(end.loop) for end in loops}
        self.starting = {
            end.after[0].position: range(end.after[0].position, end.position + 1) for end in loops
        }
        self.counters = {end.position: self._counters(end.loop, codes) for end in loops}
        tests = {test for tests in self.ways_out.values() for test in tests}
        self.codes = [replace(code, steps=self._watched(code, tests)) for code in codes]

    @staticmethod
    def _counters(loop: list[flow.Stretch], codes: list[Code]) -> dict[str, str]:
        """The registers that may count the trips, each with the kind of its NumPy type."""
        lasting = {name for stretch in loop for name in codes[stretch.position].lasting}
        writers = (i for stretch in loop for i in stretch.body if "pred" not in i.modifiers)
        sums = (i for i in writers if i.opcode in ("add", "sub", "mad", "mov"))
        ordered = sorted(sums, key=_is_float)  # a float may also be moved as plain bits
        return {n: "f" if _is_float(i) else "u" for i in ordered for n in i.writes if n in lasting}

    def _watched(self, code: Code, tests: set[Instruction]) -> list[tuple[Step, list[str]]]:
        steps = []
        for i, (step, finished) in zip(code.stretch.body, code.steps, strict=True):
            is_load = i.opcode in _LOADS and "param" not in i.modifiers
            is_load &= bool(i.reads) or "const" not in i.modifiers  # else it becomes an operand
            waits = is_load or (i.opcode == "st" and "local" in i.modifiers)
            steps.append((partial(self._follow, i.reads, i.writes, waits), list[str]()))
            if i.opcode in ("atom", "red"):
                steps.append((partial(self._note_atomic, _is_float(i), "add" in i.modifiers), []))
            if i in tests and i.opcode == "setp":
                steps.append((partial(self._note_gap, i), []))
            steps.append((step, finished))  # type: ignore[arg-type]
        return steps  # type: ignore[return-value]

    def wait(self) -> None:
        self._recording.wait()
        self.loading.clear()

    def _follow(self, reads: list[str], writes: list[str], is_access: bool, _: PtxFrame) -> None:
        depends = not self.loading.isdisjoint(reads)
        if depends and is_access:
            self.wait()
        (self.loading.update if depends or is_access else self.loading.difference_update)(writes)

    def _note_atomic(self, is_float: bool, adds: bool, _: PtxFrame) -> None:
        self._recording.atomic_adds = adds
        self._recording.atomic_type = "float" if is_float else "integer"

    def _note_gap(self, test: Instruction, frame: PtxFrame) -> None:
        a, b = (reader(x, TYPES[test.modifiers[-1]])(frame) for x in test.operands[1:3])
        self.gaps[test] = Gap(frame.lanes, widened(a) - widened(b))


class SampledBatch(Batch):
    memory: Recording

    def begin(self, codes: list[Code], frame: PtxFrame, depth: int) -> Invocation:
        plans = vars(self).setdefault("plans", {})
        if not plans:
            text, kernel = self.program.module.text, self.program.kernel.name
            self.memory.assembled = assembling.assembled(text, kernel, self.memory.manner.options)
        if codes[0] not in plans:
            plans[codes[0]] = _Plan(codes, self.memory)
        return _SampledCall(self, plans[codes[0]], frame, depth)


class _SampledCall(Invocation):
    memory: Recording

    def __init__(self, batch: Batch, plan: _Plan, frame: PtxFrame, depth: int) -> None:
        super().__init__(batch, plan.codes, frame, depth)
        self._plan = plan
        self._loops: dict[range, Trips] = {}  # by the positions of their stretches

    def run(self) -> np.ndarray:
        returned = super().run()
        for trips in self._loops.values():
            trips.close()
        if not self.depth:
            for plan in vars(self.batch)["plans"].values():
                tests = {at: plan.ways_out[at] for at in plan.ways_out if not plan.codes[at].polls}
                found = uneven.in_ptx(plan.codes, tests, plan.ran, self.memory)
                self.memory.doubts |= dict.fromkeys(found)
        return returned

    def execute(self, code: Code, lanes: np.ndarray) -> None:
        at = code.stretch.position
        for inside in [inside for inside in reversed(self._loops) if at not in inside]:
            self._loops.pop(inside).close()
        if (loop := self._plan.starting.get(at)) and loop not in self._loops:
            self._loops[loop] = Trips(self.memory, self.codes[loop[-1]].line)
        self.memory.issue(lanes, self._plan.costs[at], traced=len(code.stretch.body) + 2)
        self._plan.ran.add(at)
        self.memory.is_in_loop = at in self._plan.in_loops
        for kind in ("load", "store"):
            words = self._plan.operations[at].get(f"local {kind}")
            if words and (machine := self.memory.assembled):
                nbytes = max(4, machine.local_bytes - self.batch.program.local_bytes)
                self.memory.spill(lanes, kind, words, nbytes)
        super().execute(code, lanes)

    def end_trip(self, code: Code, lanes: np.ndarray) -> None:
        plan, frame, at = self._plan, self.frame, code.stretch.position
        plan.wait()
        if at in plan.ways_out:
            inside = plan.starting[code.stretch.after[0].position]
            trips = self._loops.setdefault(inside, Trips(self.memory, code.line))
            gaps = [plan.gaps.pop(test, None) for test in plan.ways_out[at]]
            if _claims(code.stretch):
                gaps = [gap and gap.before_the_work() for gap in gaps]
            counters = {
                name: bits.view(f"{kind}{bits.itemsize}")
                for name, kind in plan.counters[at].items()
                if (bits := frame[name]).dtype != bool
            }
            moved = trips.end(lanes, gaps, counters)
            frame.update({name: value.view(frame[name].dtype) for name, value in moved.items()})
            frame.changed.update(moved)
        super().end_trip(code, lanes)
