"""Let a function read a clock, if the time decides nothing but how long a thread sleeps.

The waits of `cuda::barrier` and `cuda::pipeline` do that in some versions of CUDA's headers. The
tracer has no time, so any other use of a clock stays refused.
"""

from dataclasses import replace

from memcourse.tracer.ptx import branches, flow
from memcourse.tracer.ptx.flow import Stretch
from memcourse.tracer.ptx.syntax import Address, Instruction, Number, Symbol

_CLOCKS = {Symbol(name) for name in ("%globaltimer", "%clock", "%clock64")}


def _reads_a_clock(instruction: Instruction) -> bool:
    return instruction.opcode == "mov" and instruction.operands[-1] in _CLOCKS


def _is_private(instruction: Instruction) -> bool:
    """Whether it only sleeps, branches or sets registers, with no memory and no other lane."""
    if instruction.opcode in ("nanosleep", "bra"):
        return True
    is_shared = instruction.opcode in {*flow.PAUSING, "activemask"} or "cc" in instruction.modifiers
    has_address = any(isinstance(operand, Address) for operand in instruction.operands)
    return bool(instruction.writes) and not is_shared and not has_address


def _decide_only_sleep(reads: list[Instruction], ordered: list[Stretch]) -> bool:
    everything, timed, new = flow.instructions_in(ordered), set(), {*reads}
    while new:
        timed |= new
        names = {name for instruction in new for name in instruction.writes}
        decided = {i for i in everything if not names.isdisjoint(i.reads)}
        for branch in (stretch for stretch in ordered if stretch.end in new):
            between, join = branches.parted(branch)
            if not join or any(stretch.loop for stretch in between):
                return False
            decided.update(flow.instructions_in(between))
        if not all(map(_is_private, new := decided - timed)):
            return False
    return True


def stop(ordered: list[Stretch]) -> None:
    """Make the clocks read zero, if no value, access or loop's end depends on them."""
    reads = [*filter(_reads_a_clock, flow.instructions_in(ordered))]
    if reads and _decide_only_sleep(reads, ordered):
        for stretch in ordered:
            stretch.body = [
                replace(i, operands=(i.operands[0], Number(0))) if i in reads else i
                for i in stretch.body
            ]
