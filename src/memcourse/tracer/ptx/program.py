"""Prepare a kernel and the functions that it calls, once, so that each launch only runs them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from memcourse.machine.errors import Line
from memcourse.tracer.order import Ordering
from memcourse.tracer.ptx import (
    branches,
    clocks,
    depots,
    flow,
    instructions,
    joins,
    roles,
    spreading,
    unrolling,
)
from memcourse.tracer.ptx.frames import Step
from memcourse.tracer.ptx.syntax import Group, Instruction, Module, Number, PtxFunction, symbols


@dataclass(eq=False)
class Code:
    """One stretch of straight code, ready to run."""

    stretch: flow.Stretch
    line: Line
    steps: list[tuple[Step, list[str]]]  # each with the registers that it uses last
    lasting: set[str]  # the registers that it writes for later stretches
    function: list[flow.Stretch]  # all the stretches of its function
    meeting: Any = None

    @cached_property
    def polls(self) -> list[Instruction]:
        return roles.polls(self.stretch.loop)

    @cached_property
    def deciding(self) -> tuple[set[str], list[Instruction]]:
        return flow.deciding(self.stretch.loop)

    @cached_property
    def writes_memory(self) -> bool:
        return any(instruction.writes_for_others for instruction in self.stretch.body)

    @cached_property
    def signals(self) -> bool:
        """Whether it writes a signal, other than in the loop that waits for one."""
        body = self.stretch.body
        return any(map(roles.writes_a_signal, body)) and not {*body} & {*roles.waits(self.function)}

    @cached_property
    def arrives(self) -> bool:
        """Whether its signal may be an arrival. Blocks that take a lock must try it together."""
        takes = any({"cas", "exch"} & {*instruction.modifiers} for instruction in self.stretch.body)
        return self.signals and not takes

    @cached_property
    def choice(self) -> branches.Choice:
        return branches.choice(self.stretch, self.function)

    @cached_property
    def beyond(self) -> set[int]:
        """The positions that lanes can reach from here, without another trip of a loop."""
        later = flow.reachable(self.stretch.after, lambda s: [] if s.loop else s.after)
        return {stretch.position for stretch in later}


def _orders(instruction: Instruction) -> bool:
    strong = {"acquire", "release", "acq_rel"}.intersection(instruction.modifiers)
    return instruction.opcode in ("membar", "fence", "mbarrier") or bool(strong)


def _prepared(
    function: PtxFunction, on_chip: dict[str, int], default: Line, has_fences: bool
) -> list[Code]:
    ordered = unrolling.grouped(flow.in_order(flow.cut(function.body)))
    clocks.stop(ordered)
    counted, lasting = joins.requests(ordered, on_chip), flow.lasting_registers(ordered)
    codes, role = [], roles.of(ordered)
    for stretch in ordered:
        needed, steps = set(stretch.end.reads if stretch.end else ()) | lasting, []
        for instruction in reversed(stretch.body):
            options: dict[str, Any] = {"role": role[instruction]} if instruction in role else {}
            if instruction in counted:
                options["counted"] = counted[instruction]
            elif instruction.opcode in ("atom", "red"):
                options["wanted"] = has_fences or not needed.isdisjoint(instruction.writes)
            used = {*instruction.reads, *instruction.writes}
            step, finished = instructions.prepare(instruction, **options), [*used - needed]
            steps.append((spreading.followed(instruction, step, finished), finished))
            needed |= used
        near = [i.line for part in stretch.loop or [stretch] for i in part.instructions]
        written = {name for instruction in stretch.body for name in instruction.writes}
        code = Code(stretch, near[-1] if near else default, steps[::-1], written & lasting, ordered)
        if stretch.end and stretch.end.opcode in instructions.TABLE:
            code.meeting = instructions.prepare(stretch.end)
        codes.append(code)
    return codes


class PtxProgram:
    def __init__(
        self, module: Module, name: str, default: Line, *, as_written: bool = False
    ) -> None:
        self.module = module
        used = self._used(name)
        self.on_chip: dict[str, int] = {}  # the offset of each on-chip variable
        self.static_bytes = 0
        shared = [v for v in module.variables.values() if v.space == "shared" and v.name in used]
        for variable in sorted(shared, key=lambda variable: variable.nbytes is None):
            align = variable.align if variable.nbytes else max(variable.align, 16)
            self.on_chip[variable.name] = offset = -(-self.static_bytes // align) * align
            self.static_bytes = offset + (variable.nbytes or 0)
        reached = (function for function in module.functions.values() if function.name in used)
        functions = [depots.separated(function, aligned=as_written) for function in reached]
        self.functions = {function.name: function for function in functions}
        self.kernel = self.functions[name]
        everything = [instruction for f in functions for instruction in f.instructions]
        has_fences = any(map(_orders, everything)) and any(map(roles.heeds_a_signal, functions))
        masks = (i.operands[0] for i in everything if i.name == "bar.warp.sync")
        has_groups = any(mask not in (Number(-1), Number(2**32 - 1)) for mask in masks)
        self.ordering = Ordering(has_fences, has_groups)
        self.code = {f.name: _prepared(f, self.on_chip, default, has_fences) for f in functions}
        self.unset = {
            name: flow.unset_registers([code.stretch for code in codes])
            for name, codes in self.code.items()
        }
        self.local_bytes = sum(v.nbytes or 0 for f in functions for v in f.variables.values())
        self.polls = [i for codes in self.code.values() for code in codes for i in code.polls]

    def _used(self, name: str) -> set[str]:
        """The names of the functions and variables that the kernel can reach."""

        def named_in(name: str) -> list[str]:
            if function := self.module.functions.get(name):
                return [*symbols(Group(tuple(Group(i.operands) for i in function.instructions)))]
            variable = self.module.variables.get(name)
            return [*symbols(Group(variable.values))] if variable else []

        return flow.reachable([name], named_in)
