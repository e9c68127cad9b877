"""Find what depends on the way that a lane takes at a branch.

If an undefined value decides the branch, then all of that is undefined too.
"""

from typing import NamedTuple

from memcourse.tracer.ptx import flow, roles
from memcourse.tracer.ptx.flow import Stretch
from memcourse.tracer.ptx.syntax import Group, Instruction, Register, symbols

_LIBRARY = "__internal"  # the maths library's functions start with this, and only compute


class Choice(NamedTuple):
    has_effects: bool  # beyond the thread's own registers and variables
    registers: set[Register]
    variables: set[str]  # in local memory
    join: int  # the position at which the ways come together


def parted(branch: Stretch) -> tuple[set[Stretch], Stretch | None]:
    """What lanes may run after a branch, until the first stretch that all of its paths share."""

    def without(join: Stretch | None) -> set[Stretch]:
        return flow.reachable(branch.after, lambda s: [] if s is join else s.after) - {join}

    later = (s for s in without(None) if s.position > branch.position)
    for join in sorted(later, key=lambda stretch: stretch.position):
        if all(stretch.after for stretch in without(join)):
            return without(join), join
    return without(None), None


def _has_effects(instruction: Instruction) -> bool:
    if instruction.opcode == "call":
        return not any(name.startswith(_LIBRARY) for name in symbols(Group(instruction.operands)))
    return instruction.writes_for_others or instruction.opcode in flow.LEAVING | flow.PAUSING


def choice(branch: Stretch, function: list[Stretch]) -> Choice:
    between, join = parted(branch)
    inside, everything = flow.instructions_in(between), flow.instructions_in(function)
    stores = [instruction for instruction in inside if instruction.opcode == "st"]
    pointers = roles.Uses(everything).behind(stores)
    naming = [*stores, *(i for i in everything if i.opcode == "mov" and pointers & {*i.writes})]
    return Choice(
        not join or any(map(_has_effects, inside)),
        flow.named(between, {name for instruction in inside for name in instruction.writes}),
        {name for instruction in naming for name in symbols(Group(instruction.operands))},
        join.position if join else -1,
    )
