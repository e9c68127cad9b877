"""How a doubt about some bits spreads from an instruction's operands to its results.

By default, any undefined bit makes the whole result undefined. The instructions that move bits
about, mask them or choose between values are followed exactly, since correct code uses those to
discard what it must not use.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from memcourse.tracer.ptx import instructions
from memcourse.tracer.ptx.frames import PtxFrame, Step, reader
from memcourse.tracer.ptx.instructions.integers import CARRY
from memcourse.tracer.ptx.syntax import (
    Address,
    Group,
    Instruction,
    Number,
    Operand,
    Register,
    registers,
)
from memcourse.tracer.ptx.types import BITS, PRED, TYPES, U64, Type
from memcourse.tracer.ptx.undefined import Cause, Doubt, first_origins, whole

_Rule = Callable[[PtxFrame], list[np.ndarray]]  # gives the undefined bits of each result
# Instructions that only move bits, with the number of their first sources that supply those bits.
_MOVERS = {"mov": 1, "cvta": 1, "cvt": 1, "not": 1, "brev": 1, "shl": 1, "shr": 1, "bfe": 1}
_MOVERS |= {"selp": 2, "xor": 2, "prmt": 2, "bfi": 2, "shf": 2}
_MOVES_AS = {"not": "mov", "xor": "or"}
# The steps of these pass on the doubts about their values.
_ACCESSES = {"ld", "ldu", "st", "wmma"}
_BETWEEN_LANES = "mma.", "wmma.mma.", "movmatrix."
_NEED_ALL = {"atom", "red", "cp", "mbarrier"}


def _kinds(instruction: Instruction) -> list[Type]:
    return [TYPES[word] for word in instruction.modifiers if word in TYPES]


def _bits(frame: PtxFrame, operand: Operand, dtype: np.dtype) -> np.ndarray:
    doubt = frame.doubt(operand)
    return np.zeros(len(frame.lanes), dtype) if doubt is None else doubt.bits.astype(dtype)


def _any(frame: PtxFrame, operands: list[Register]) -> np.ndarray:
    doubts = filter(None, map(frame.doubt, operands))
    return np.any([np.zeros(len(frame.lanes), bool), *(d.bits != 0 for d in doubts)], axis=0)


def _all_bits(where: np.ndarray, results: list[Register]) -> list[np.ndarray]:
    return [~np.zeros((), BITS[result.bits]) * where for result in results]


def _stand_in(operand: Operand) -> Operand:
    """The operand that holds this one's undefined bits."""
    if isinstance(operand, Group):
        return Group(tuple(map(_stand_in, operand.items)))
    if isinstance(operand, Register):
        return Register(f"?{operand.name}", operand.bits)
    return operand if operand == ("_",) else Number(0)


def _moving(instruction: Instruction, results: list[Register]) -> _Rule:
    """Run the instruction itself on the undefined bits, in place of the values."""
    opcode, last = instruction.opcode, 1 + _MOVERS[instruction.opcode]
    data, choosers = instruction.operands[:last], instruction.operands[last:]
    name = ".".join([_MOVES_AS.get(opcode, opcode), *instruction.modifiers])
    step = instructions.prepare(
        replace(instruction, name=name, operands=(*map(_stand_in, data), *choosers))
    )
    sources, others = ([*registers(Group(operands))] for operands in (data[1:], choosers))

    def rule(frame: PtxFrame) -> list[np.ndarray]:
        frame.update({f"?{r.name}": _bits(frame, r, BITS[r.bits]) for r in sources})
        step(frame)
        everything = zip(results, _all_bits(_any(frame, others), results), strict=True)
        return [frame.pop(f"?{result.name}") | bits for result, bits in everything]

    return rule


def _masking(instruction: Instruction, kind: Type, frame: PtxFrame) -> list[np.ndarray]:
    """A defined 0 decides `and`, a defined 1 decides `or`, and a defined zero decides `mul`."""
    raw = kind if kind is PRED else TYPES[f"b{kind.bits}"]
    a, b = (reader(operand, raw)(frame) for operand in instruction.operands[1:3])
    in_a, in_b = (_bits(frame, operand, raw.dtype) for operand in instruction.operands[1:3])
    if instruction.opcode in ("and", "or"):
        a, b = (a, b) if instruction.opcode == "and" else (~a, ~b)
        return [(in_a | in_b) & (a | in_a) & (b | in_b)]
    where = (in_a | in_b != 0) & (a | in_a != 0) & (b | in_b != 0)
    where |= _any(frame, [*registers(Group(instruction.operands[3:]))])
    return _all_bits(where, [*registers(instruction.operands[0])])


def _by_halves(sources: list[Register], frame: PtxFrame) -> list[np.ndarray]:
    bits = np.bitwise_or.reduce([_bits(frame, source, BITS[32]) for source in sources])
    return [((bits.view(np.uint16) != 0) * np.uint16(0xFFFF)).view(np.uint32)]


def _rule(instruction: Instruction, sources: list[Register], results: list[Register]) -> _Rule:
    opcode, kinds, words = instruction.opcode, _kinds(instruction), instruction.modifiers
    is_plain = kinds and not any(k.is_float or k.paired for k in kinds) and "sat" not in words
    if opcode in _MOVERS and (opcode != "cvt" or is_plain):
        return _moving(instruction, results)
    if opcode in ("and", "or") or (opcode in ("mul", "mad") and is_plain and "cc" not in words):
        return partial(_masking, instruction, kinds[0])
    if opcode == "cvt" and len(sources) == 1:  # its source may be the low part of a register
        dtype = BITS[kinds[-1].bits]
        return lambda frame: _all_bits(_bits(frame, sources[0], dtype) != 0, results)
    if kinds and kinds[-1].paired and all(r.bits == 32 for r in (*sources, *results)):
        return partial(_by_halves, sources)
    return lambda frame: _all_bits(_any(frame, sources), results)


def _reads_a_table(instruction: Instruction, frame: PtxFrame) -> bool:
    """Whether this loads from one of the maths library's tables, which it never reads outside."""
    if instruction.opcode != "ld":
        return False
    region = frame.spaces.region_at(int(reader(instruction.operands[1], U64)(frame)[0]))
    return region is not None and region.buffer.name.startswith("__cudart")


def _dividing(instruction: Instruction, kind: Type, step: Step) -> Step:
    """An integer division that also puts its result in doubt where the divisor is zero."""
    result, read = instruction.operands[0], reader(instruction.operands[2], kind)
    what, advice = (
        "divides an integer by zero",
        "A GPU gives an arbitrary result. Test the divisor.",
    )
    cause = Cause("No result", what, advice, instruction.line)

    def run(frame: PtxFrame) -> None:
        is_zero = read(frame) == 0
        step(frame)
        if is_zero.any() and frame.spaces.memory.writes_arguments:
            new = whole(frame.spaces.origins.of(cause, frame.lanes) * is_zero, BITS[kind.bits])
            origins = first_origins([frame.doubt(result), new])
            frame.set_doubt(result, None if origins is None else whole(origins, BITS[kind.bits]))

    return run


def followed(instruction: Instruction, step: Step, finished: list[str]) -> Step:
    """The same step, which also spreads doubts. It is the last use of the registers `finished`."""
    opcode, operands, count = instruction.opcode, instruction.operands, len(instruction.writes)
    everything = [*registers(Group(operands))]
    results = everything[:count] + [CARRY] * ("cc" in instruction.modifiers)
    sources = everything[count:] + [CARRY] * (opcode in ("addc", "subc", "madc"))
    names = {register.name for register in (*results, *sources)}
    addresses = [*registers(Group(tuple(x for x in operands if isinstance(x, Address))))]
    needed = sources if opcode in _NEED_ALL else addresses if opcode in _ACCESSES else None
    if opcode in ("ldmatrix", "stmatrix"):
        needed = []  # the step knows which lanes name a row
    if opcode in ("div", "rem") and (kinds := _kinds(instruction)) and not kinds[0].is_float:
        step = _dividing(instruction, kinds[0], step)
    rule = cache(partial(_rule, instruction, sources, results))

    def spread(frame: PtxFrame) -> None:
        doubts: list[Doubt | None] = [None] * len(results)
        origins = first_origins(map(frame.doubt, sources))
        if needed is not None and (origins is None or not _reads_a_table(instruction, frame)):
            frame.require(needed, instruction.line)
        elif results and origins is not None:
            doubts = [Doubt(bits, origins) for bits in rule()(frame)]
        for result, doubt in zip(results, doubts, strict=True):
            frame.set_doubt(result, doubt)

    def run(frame: PtxFrame) -> None:
        if not frame.doubts or frame.doubts.keys().isdisjoint(names):
            step(frame)
            return
        if not instruction.name.startswith(_BETWEEN_LANES):
            spread(frame)
        step(frame)
        for name in finished:
            frame.doubts.pop(name, None)

    return run


def add(frame: PtxFrame, targets: set[Register], lanes: np.ndarray, origins: np.ndarray) -> None:
    """Put every bit of some registers in doubt, in these lanes."""
    for register in (register for register in targets if register.bits in BITS):
        frame.doubts.set(register.name, lanes, whole(origins, BITS[register.bits]))
