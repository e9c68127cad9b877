"""Instructions that load, store and atomically update memory."""

import math
import operator
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from memcourse.tracer.manners import Manner
from memcourse.tracer.ptx import transfers
from memcourse.tracer.ptx.frames import PtxFrame, Reader, Step, reader, writer
from memcourse.tracer.ptx.instructions import updates
from memcourse.tracer.ptx.instructions.choices import items
from memcourse.tracer.ptx.spaces import MemoryUse
from memcourse.tracer.ptx.syntax import Address, Instruction, Number, Operand, Register
from memcourse.tracer.ptx.transfers import Value
from memcourse.tracer.ptx.types import BITS, PRED, TYPES, U32, Type
from memcourse.tracer.ptx.undefined import Doubt, whole

_BOTH = Manner.ACQUIRES | Manner.RELEASES
_MANNERS = {
    "volatile": Manner.VOLATILE,
    "relaxed": Manner.INDIVISIBLE,
    "acquire": Manner.INDIVISIBLE | Manner.ACQUIRES,
    "release": Manner.INDIVISIBLE | Manner.RELEASES,
    "acq_rel": Manner.INDIVISIBLE | _BOTH,
    "cta": Manner.ONE_BLOCK,
    "cas": Manner.COMPARES,
    "nc": Manner.READ_ONLY,
    **dict.fromkeys(("cg", "cv"), Manner.UNCACHED),
}
# The modifiers that name a space, an order, a scope or a hint to the caches. They change no value.
_HARMLESS = re.compile(
    r"global|local|const|param(::\w+)?|shared(::cta)?|v[24]|nc|c[agsv]|lu|w[bt]|L[12]::\w+"
    r"|weak|volatile|relaxed|acquire|release|acq_rel|cta|gpu|sys|noftz"
)


def address_reader(operand: Operand, *, on_chip: bool) -> Reader:
    if not isinstance(operand, Address):
        raise ValueError(operand)
    read = reader(operand, U32 if on_chip else TYPES["s64"])
    return (lambda frame: read(frame).astype(np.int64)) if on_chip else read


def _manner(words: list[str]) -> Manner:
    return reduce(operator.or_, (_MANNERS.get(word, Manner.PLAIN) for word in words), Manner.PLAIN)


def _parts(
    instruction: Instruction, words: list[str], kind: str, at: int, width: int, count: int
) -> tuple[MemoryUse, Reader]:
    if not all(map(_HARMLESS.fullmatch, words[1:])):
        raise ValueError(words)
    use = MemoryUse(instruction.line, kind, _manner(words), width, count, (0, width * count))
    return use, address_reader(instruction.operands[at], on_chip=instruction.is_on_chip)


def _receiver(result: Operand, kind: Type) -> Callable[[PtxFrame, Value], None]:
    """A function that puts a value from memory in a register, which may be wider."""
    write = writer(result, kind)

    def receive(frame: PtxFrame, value: Value) -> None:
        write(frame, kind.values(value.bits))
        if value.doubt and isinstance(result, Register):
            bits = kind.register(kind.values(value.doubt.bits), result.bits)
            frame.set_doubt(result, Doubt(bits, value.doubt.origins))

    return receive


def build_load(
    instruction: Instruction,
    words: list[str],
    kinds: list[Type],
    role: Manner = Manner.PLAIN,
    **joined: Any,
) -> Step:
    (kind,), results = kinds, items(instruction.operands[0])
    use, address = _parts(instruction, words, "load", 1, kind.bits // 8, len(results))
    use = replace(use, manner=use.manner | role, **joined)
    receivers = [_receiver(result, kind) for result in results]

    def step(frame: PtxFrame) -> None:
        values = transfers.load(frame, use, address(frame))
        for receive, value in zip(receivers, values, strict=True):
            receive(frame, value)

    return step


def build_store(
    instruction: Instruction, words: list[str], kinds: list[Type], **joined: Any
) -> Step:
    (kind,), sources = kinds, items(instruction.operands[1])
    use, address = _parts(instruction, words, "store", 0, kind.bits // 8, len(sources))
    use, reads = replace(use, **joined), [reader(source, kind) for source in sources]

    def value(frame: PtxFrame, source: Operand, read: Reader) -> Value:
        if doubt := frame.doubt(source):
            doubt = Doubt(doubt.bits.astype(BITS[kind.bits]), doubt.origins)
        return Value(kind.register(read(frame), kind.bits), doubt)

    def step(frame: PtxFrame) -> None:
        transfers.store(frame, use, address(frame), [*map(partial(value, frame), sources, reads)])

    return step


def build_atomic(
    instruction: Instruction,
    words: list[str],
    kinds: list[Type],
    role: Manner = Manner.PLAIN,
    wanted: bool = False,
) -> Step:
    """`wanted` says whether anything uses the old value, which takes longer to work out."""
    (kind,), operands, at = kinds, instruction.operands, int(words[0] == "atom")
    (name,) = (word for word in words if word in updates.NAMES)
    count, raw = len(items(operands[at + 1])), TYPES[f"b{kind.bits}"]
    others = [word for word in words if word != name]
    use, address = _parts(instruction, others, "atomic", at, kind.bits // 8, count)
    use, update = replace(use, manner=_manner(words) | role), updates.build(name, kind, wanted)
    columns = zip(*map(items, operands[at + 1 : at + 2 + (name == "cas")]), strict=True)
    reads = [[reader(source, kind) for source in column] for column in columns]
    receivers = [_receiver(result, raw) for result in items(operands[0])] if wanted and at else []

    def step(frame: PtxFrame) -> None:
        spaces, found = frame.spaces, np.zeros((count, len(frame.lanes)), raw.dtype)
        origins = [np.zeros(len(frame.lanes), np.int64) for _ in found]
        for lanes, region, targets in spaces.targets(use, frame.lanes, address(frame)):
            for k, target in enumerate(targets):
                bits = (kind.register(read(frame), kind.bits) for read in reads[k])
                given = [frame.for_each_lane(each)[lanes] for each in bits]
                old = spaces.memory.atomic(target, partial(update, target.buffer.space, given))
                found[k, lanes] = old if wanted else 0
                if region.shadow and (doubt := transfers.doubt_about(spaces, region, target)):
                    origins[k][lanes] = own = doubt.origins * (doubt.bits != 0)
                    left = None if name == "exch" else whole(own, raw.dtype)
                    region.shadow.store(target.positions, use.width, left)
        for receive, old, own in zip(receivers, found, origins, strict=False):
            receive(frame, Value(old, whole(own, raw.dtype) if own.any() else None))

    return step


def build_fence(instruction: Instruction, words: list[str], kinds: list[Type]) -> Step:
    if not {*words[1:]} <= {"sc", "acq_rel", "acquire", "release", "cta", "gl", "gpu", "sys"}:
        raise ValueError(words)
    manner = _manner(words) if _manner(words) & _BOTH else _manner(words) | _BOTH
    return lambda frame: frame.spaces.memory.order.fence(frame.lanes, manner)


def _build_copy_wait(instruction: Instruction, name: str) -> Step:
    newest = instruction.operands[0].value if name == "wait_group" else 0  # type: ignore[union-attr]

    def step(frame: PtxFrame) -> None:
        if name != "wait_group":
            frame.spaces.copies.commit(frame.lanes)
        if name != "commit_group":
            frame.spaces.copies.wait(frame.lanes, newest)

    return step


def build_copy(instruction: Instruction, words: list[str], kinds: list[Type]) -> Step:
    """`cp.async`, from global to on-chip memory. Bytes that it does not read become zeros."""
    if words[1] != "async":
        raise ValueError(words)
    if words[2] in ("commit_group", "wait_group", "wait_all"):
        return _build_copy_wait(instruction, words[2])
    to, source, size, *rest = instruction.operands[: -1 if "L2::cache_hint" in words else None]
    nbytes, given = size.value, rest[0] if rest else size  # type: ignore[union-attr]
    loading, _ = _parts(instruction, words[1:], "load", 1, 4, nbytes // 4)
    loading = replace(loading, is_asynchronous=True)
    storing = replace(loading, kind="store", manner=Manner.PLAIN)
    address, target = address_reader(source, on_chip=False), address_reader(to, on_chip=True)
    is_switch = not isinstance(given, Number) and getattr(given, "bits", 0) == 1
    read = reader(given, PRED if is_switch else U32)

    def step(frame: PtxFrame) -> None:
        lengths = frame.for_each_lane(~read(frame) * nbytes if is_switch else read(frame))
        if (lengths > nbytes).any():
            raise instruction.refusal("an asynchronous copy that reads more than it writes")
        data = np.zeros((len(frame.lanes), nbytes), np.uint8)
        places, lands_at = target(frame), None
        if "cg" in words:
            lands_at = np.zeros(frame.spaces.memory.threads.size, np.int64)
            lands_at[frame.lanes] = places
        for length in np.unique(lengths[lengths > 0]).tolist():
            on, width = lengths == length, math.gcd(4, length)
            part = replace(loading, width=width, count=length // width, lands_at=lands_at)
            values = transfers.load(frame, part, frame.for_each_lane(address(frame))[on], on)
            data[on, :length] = np.stack([value.bits for value in values], axis=1).view(np.uint8)
        transfers.store(frame, storing, places, [*map(Value, data.view(np.uint32).T)])

    return step


def build_space_test(instruction: Instruction, words: list[str], kinds: list[Type]) -> Step:
    write = writer(instruction.operands[0], TYPES["pred"])
    read = reader(instruction.operands[1], TYPES["s64"])

    def step(frame: PtxFrame) -> None:
        regions, which = frame.spaces.regions_at(read(frame))
        write(frame, np.array([bool(r and words[1].startswith(r.space)) for r in regions])[which])

    return step
