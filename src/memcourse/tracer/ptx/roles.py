"""Work out from the code what a function does with each value that it reads from memory.

Reading a flag while another thread writes it is correct, and reading data in the same way is a
race. The instructions can be the same, so only the use of the value tells the two apart.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

from memcourse.tracer.manners import Manner
from memcourse.tracer.ptx import flow
from memcourse.tracer.ptx.syntax import Address, Group, Instruction, PtxFunction, Symbol, symbols

_ON_CHIP = "on-chip memory"
_IS_OWN = re.compile(r"%(tid|laneid)").match  # a special register that differs between threads


def _place(instruction: Instruction) -> list[str]:
    """The on-chip variable that a load or a store uses. Blocks share a signal through one."""
    if instruction.opcode not in ("ld", "st") or not instruction.is_on_chip:
        return []
    address = instruction.operands[instruction.opcode == "ld"]
    is_named = isinstance(address, Address) and isinstance(address.base, Symbol)
    return [address.base.name if is_named else _ON_CHIP]  # type: ignore[union-attr]


class Uses:
    """Which registers and on-chip variables each one is computed from."""

    def __init__(self, instructions: Iterable[Instruction]) -> None:
        self._sources: dict[str, list[str]] = defaultdict(list)
        for i in instructions:
            stored, loaded = (_place(i) * (i.opcode == opcode) for opcode in ("st", "ld"))
            for name in (*i.writes, *stored):
                self._sources[name] += [*i.reads, *loaded, *[_ON_CHIP] * bool(loaded)]

    def behind(self, instructions: Iterable[Instruction]) -> set[str]:
        """Everything that these instructions' operands are computed from."""
        names = {name for instruction in instructions for name in instruction.reads}
        return flow.reachable(names, self._sources.__getitem__)


def _is_signal(instruction: Instruction) -> bool:
    """Whether an instruction reads memory in a way that sees what running threads write."""
    strong = {"volatile", "relaxed", "acquire"}.intersection(instruction.modifiers)
    is_strong_load = instruction.opcode == "ld" and bool(strong)
    return instruction.opcode == "atom" or is_strong_load or instruction.tests_a_phase


def heeds_a_signal(function: PtxFunction) -> bool:
    """Whether it can learn what another thread has done. An atomic whose result is not used tells
    it nothing, whatever its order, and Triton's atomic sums have the strongest by default."""
    used = {name for instruction in function.instructions for name in instruction.reads}
    signals = filter(_is_signal, function.instructions)
    return any(i.tests_a_phase or used.intersection(i.writes) for i in signals)


def writes_a_signal(instruction: Instruction) -> bool:
    """Whether an instruction writes global memory in a way that running blocks can wait for."""
    is_strong = not {"volatile", "relaxed", "release"}.isdisjoint(instruction.modifiers)
    signals = instruction.opcode in ("atom", "red") or (instruction.opcode == "st" and is_strong)
    return signals and not instruction.is_on_chip


def polls(loop: list[flow.Stretch], *, only_exits: bool = False) -> list[Instruction]:
    """The signals that decide how a loop goes on: it may be waiting for another thread."""
    if not (signals := [i for i in flow.instructions_in(loop) if _is_signal(i)]):
        return []
    inside = {*loop}
    ends = (s.end for s in loop if s.end and not (only_exits and inside.issuperset(s.after)))
    deciding = Uses(flow.instructions_in(loop)).behind(
        end for end in ends if end.opcode in ("bra", "brx")
    )
    return [signal for signal in signals if deciding.intersection(signal.writes)]


def waits(ordered: list[flow.Stretch]) -> list[Instruction]:
    """The signals that end a function's loops."""
    return [signal for stretch in ordered for signal in polls(stretch.loop, only_exits=True)]


def of(ordered: list[flow.Stretch]) -> dict[Instruction, Manner]:
    """The manners that follow from use, for each load and atomic that has any."""
    everything = flow.instructions_in(ordered)
    if not any(map(_is_signal, everything)):
        return {}
    uses = Uses(everything)
    stores = (i for i in everything if i.opcode in ("st", "atom", "red", "cp", "wmma"))
    data = uses.behind(i for i in stores if _place(i) in ([], [_ON_CHIP]))
    swaps = [i for i in everything if "cas" in i.modifiers]
    checked = uses.behind(swaps)
    equated = uses.behind(i for i in everything if i.name.startswith(("setp.eq", "setp.ne")))
    polled = {name for i in waits(ordered) for name in i.writes}  # also in front of the loop
    has_volatile_stores = any(i.opcode == "st" and "volatile" in i.modifiers for i in everything)
    named = ((i, symbols(Group(i.operands))) for i in everything)
    own = {w for i, names in named if any(map(_IS_OWN, names)) for w in i.writes}
    found = {}
    for i in (i for i in everything if i.opcode in ("ld", "atom")):
        manner, results = Manner.PLAIN, {*i.writes}
        if _is_signal(i) and results & polled:
            manner |= Manner.POLLS
        if i.opcode == "atom" and results & equated:
            manner |= Manner.TICKET
        if i.opcode == "ld" and "volatile" in i.modifiers and not results & data:
            is_flag = results & equated and own.isdisjoint(uses.behind([i]))
            manner |= Manner.DECIDES if is_flag or not has_volatile_stores else Manner.PLAIN
        if i.opcode == "ld" and swaps and (results & checked or not results & data):
            manner |= Manner.GUESS
        found[i] = manner
    return found
