"""Give every array and variable a range of addresses, and find the one that an address is in.

The ranges lie far apart. So an index that is out of bounds does not land in another array, and its
address still tells which array was meant.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from memcourse.machine.errors import KernelError, Line
from memcourse.tracer import buffers
from memcourse.tracer.accesses import VERBS, TracedMemory
from memcourse.tracer.buffers import Buffer, Target
from memcourse.tracer.counting import added_by_landing
from memcourse.tracer.manners import Manner
from memcourse.tracer.ptx.arrivals import ArrivalBarrier
from memcourse.tracer.ptx.copies import Copies
from memcourse.tracer.ptx.regions import ALIGN, Region
from memcourse.tracer.ptx.syntax import Address, Module, Number, PtxVariable, Symbol
from memcourse.tracer.ptx.undefined import Origins, Shadow

_FAR, _NEAR = 40, 23  # the bits of one range: on-chip addresses must fit in 32 bits
LOCAL_MEMORY = "local memory"  # the name of every buffer that has a copy for each thread
_COUNTED_AS = {"global": "global", "const": "constant", "local": "local", "param": "parameter"}


@dataclass(frozen=True)
class MemoryUse:
    """What one instruction does to memory."""

    line: Line
    kind: str
    manner: Manner
    width: int  # of one element
    count: int = 1  # of elements in a vector
    counted: tuple[int, int] | None = None  # the offset and bytes of the request that it makes
    is_asynchronous: bool = False
    lands_at: np.ndarray | None = None  # each thread's on-chip address, for a copy that skips L1
    tile: str = ""  # the instruction, if that moves a tile for the tensor cores


def plain_name(name: str) -> str:
    """A variable's name in the source, without the function or namespace that C++ adds to it."""
    for found in re.finditer(r"(?<!\d)\d+", name) if name.startswith("_Z") else ():
        rest = name[found.end() :]
        if len(rest) >= (length := int(found[0])) and re.fullmatch(r"E?(_+\d+_?)?", rest[length:]):
            return rest[:length]
    return name


class Spaces:
    """With `check_on_chip` false, a compiler answers for on-chip memory, which is only counted."""

    def __init__(
        self,
        module: Module,
        memory: TracedMemory,
        on_chip: dict[str, int],
        names: dict[str, str],
        *,
        check_on_chip: bool = True,
    ) -> None:
        """`on_chip` gives each on-chip variable's offset, and `names` are the user's own."""
        self.module, self.memory = module, memory
        self._offsets, self._names, self._check_on_chip = on_chip, names, check_on_chip
        self._ranges: dict[int, Region] = {}
        self._named: dict[str, Region] = {}
        self._made = 0
        self.origins = Origins(memory)

    def _add(self, space: str, buffer: Buffer, nbytes: int, itemsize: int, stride: int) -> Region:
        self._made += 1
        zero = self._made << _FAR
        region = Region(space, buffer, zero, zero + buffer.address, nbytes, itemsize, stride)
        self._ranges[zero] = region
        return region

    def add(self, name: str, flat: np.ndarray, space: str = "global", itemsize: int = 0) -> Region:
        """Give addresses to an array that has one copy."""
        buffer = Buffer(name, flat.view(np.uint8), address=buffers.allocation_offset(flat))
        buffer.space = _COUNTED_AS[space]
        return self._add("const" if space == "param" else space, buffer, flat.nbytes, itemsize, 0)

    def add_local(self, variable: PtxVariable) -> Region:
        stride = -(-(variable.offset % ALIGN + (variable.nbytes or 1)) // ALIGN) * ALIGN
        data = np.zeros(self.memory.threads.size * stride, np.uint8)
        space = _COUNTED_AS[variable.space]
        buffer = Buffer(LOCAL_MEMORY, data, address=variable.offset, space=space)
        region = self._add("local", buffer, variable.nbytes or 0, 0, stride)
        region.shadow = Shadow(len(data)) if self.memory.writes_arguments else None
        return region

    def remove(self, region: Region) -> None:
        del self._ranges[region.zero]

    def watch(self, written: set[str]) -> None:
        """Look for races in these global arrays, and in those that overlap them."""
        arrays = [region.buffer for region in self._ranges.values() if region.space == "global"]
        if self.memory.writes_arguments:
            buffers.watch(arrays, written, self.memory.launch.threads, self.memory.order)

    def begin(self) -> None:
        """Give a new batch of blocks its on-chip memory."""
        dynamic, self.copies = None, Copies(self.memory)
        self.barriers: dict[int, ArrivalBarrier] = {}  # by their place in this process
        is_checked = self._check_on_chip and self.memory.writes_arguments
        for number, (name, offset) in enumerate(self._offsets.items(), 1):
            nbytes = self.module.variables[name].nbytes
            if nbytes is None and dynamic:  # all arrays of no fixed size are the same memory
                self._named[name] = dynamic
                continue
            size = self.memory.launch.dynamic_bytes if nbytes is None else nbytes
            stride = ((offset % ALIGN + size) // ALIGN + 1) * ALIGN
            shown, blocks = self._names.get(name, plain_name(name)), self.memory.threads.blocks
            buffer = buffers.on_chip(shown, (stride,), np.uint8, blocks, self.memory.order)
            buffer.detector, buffer.written = buffer.detector if is_checked else None, None
            zero = number << _NEAR
            region = Region("shared", buffer, zero, zero + offset, size, 0, stride)
            if self.memory.writes_arguments:
                region.shadow = Shadow(len(buffer.data), is_defined=not is_checked)
            self._named[name] = self._ranges[zero] = region
            dynamic = region if nbytes is None else dynamic

    def place(self, name: str, memory: np.ndarray) -> None:
        """Keep a variable of the module in memory that outlasts the launch."""
        self._named[name] = self.add(plain_name(name), memory, self.module.variables[name].space)

    def named(self, name: str) -> Region:
        """A variable or a function of the module. It gets its memory when it is first used."""
        if name in self.module.functions and name not in self._named:
            self._named[name] = self.add(name, np.zeros(0, np.uint8), "const")
        if name not in self._named:
            variable = self.module.variables[name]
            data = np.zeros((variable.nbytes or 0) // variable.itemsize, f"u{variable.itemsize}")
            shown = self._names.get(name, plain_name(name))
            self._named[name] = self.add(shown, data, variable.space)
            if variable.space == "global" and not name.startswith(("$", "__cudart")):
                self.watch({plain_name(name)})
            for k, value in enumerate(variable.values[: len(data)]):
                data[k] = self._constant(value) % 256**variable.itemsize
        return self._named[name]

    def _constant(self, value: object) -> int:
        match value:
            case Symbol(name):
                return self.named(name).start
            case Address(base, offset):
                return self._constant(base) + offset
        assert isinstance(value, Number)
        return value.value

    def region_at(self, address: int) -> Region | None:
        bits = _NEAR if 0 <= address < 2**32 else _FAR
        return self._ranges.get((address + (1 << bits - 1)) >> bits << bits)

    def regions_at(self, addresses: np.ndarray) -> tuple[list[Region | None], np.ndarray]:
        """A few regions, and which of them each address is in."""
        _, first, which = np.unique(addresses >> _NEAR - 1, return_index=True, return_inverse=True)
        return [*map(self.region_at, addresses[first].tolist())], which

    def targets(
        self, use: MemoryUse, ids: np.ndarray, addresses: np.ndarray
    ) -> Iterator[tuple[np.ndarray | slice, Region, list[Target]]]:
        """Check and count an access. For each region that it touches, give the lanes that do so,
        the region, and one target for each element of a vector. A lane with a fault is left out."""
        nbytes = use.width * use.count
        region = self.region_at(int(addresses[0]))
        if region and region.holds(addresses, nbytes).all():
            yield slice(None), region, self._targets(use, region, ids, addresses)
            return
        addresses, left = np.broadcast_to(addresses, len(ids)), np.arange(len(ids))
        while len(left):
            region = self.region_at(int(addresses[left[0]]))
            if region is None:
                self._stray(use, ids[left[0]], int(addresses[left[0]]))
                left = left[[bool(self.region_at(a)) for a in addresses[left].tolist()]]
                continue
            half = 1 << (_NEAR if region.space == "shared" else _FAR) - 1
            near = (addresses[left] - (region.zero - half)).view(np.uint64) < 2 * half
            mine, left = left[near], left[~near]
            fits = region.holds(addresses[mine], nbytes)
            for first in mine[~fits][:1]:
                self._misfit(use, region, ids[first], int(addresses[first]))
            if len(mine := mine[fits]):
                yield mine, region, self._targets(use, region, ids[mine], addresses[mine])

    def _targets(
        self, use: MemoryUse, region: Region, ids: np.ndarray, addresses: np.ndarray
    ) -> list[Target]:
        memory, threads = self.memory, self.memory.threads
        if use.kind != "load" and region.space == "global" and memory.writes_arguments:
            if not region.buffer.data.flags.writeable:
                problem = f"The kernel writes to `{region.buffer.name}`, which is read-only."
                raise KernelError(problem, f"Pass `{region.buffer.name}.copy()`.", use.line)
            if not region.buffer.detector:  # it was declared const
                self.watch({region.buffer.name})
        if len(addresses) < len(ids) and (region.stride or region.buffer.space != "parameter"):
            addresses = np.repeat(addresses, len(ids))
        offset, nbytes = use.counted or (0, use.width * use.count)
        key = use.tile, use.is_asynchronous
        site = memory.site(key, use.line, region.buffer, use.kind, nbytes, use.manner)
        site.evidence.tile = use.tile
        site.is_counted = not (use.is_asynchronous and use.kind == "store")
        if use.counted and region.buffer.space != "parameter":
            memory.count(site, ids, own := addresses - (region.zero - offset))
            if use.lands_at is not None:
                site.counts += added_by_landing(threads.slots[ids], own, use.lands_at[ids])
        buffer, first = region.view(use.width)
        positions = (addresses >> use.width.bit_length() - 1) - first
        if region.stride:
            copies = threads.pick(threads.block, ids) if region.space == "shared" else ids
            positions += copies * (region.stride // use.width)
        index = partial(_index, region, use, addresses)
        places = (positions + k if k else positions for k in range(use.count))
        targets = [Target(buffer, site, ids, at, index) for at in places]
        for target in targets if self.copies.running and buffer.detector else ():
            self.copies.check(target)
        for target in targets if use.is_asynchronous else ():
            self.copies.start(target)
        return targets

    def _stray(self, use: MemoryUse, lane: int, address: int) -> None:
        if table := next((r for r in self._ranges.values() if r.points_near(address)), None):
            problem = f"The tracer does not cover the table of addresses in `{table.buffer.name}`."
            advice = "Pass one array, and a table of offsets into it."
            raise KernelError(problem, advice, use.line)
        what = f"{VERBS[use.kind]} the address {address % 2**64:#x}, which is in none of its arrays"
        advice = "A pointer is null or was never set, or an index is far too large or negative."
        error = self.memory.threads.fault(lane, "Out of bounds", what, advice, use.line)
        self.memory.faults.report(error)

    def _misfit(self, use: MemoryUse, region: Region, lane: int, address: int) -> None:
        nbytes, offset = use.width * use.count, address - region.start
        site = self.memory.site(use.tile, use.line, region.buffer, use.kind, nbytes, use.manner)
        size = region.itemsize or use.width
        misfit = region.misfit(address, nbytes, size, self.memory.words.guard)
        self.memory.report(site, lane, (offset // size,), *misfit)


def _index(region: Region, use: MemoryUse, addresses: np.ndarray, position: int) -> tuple[int, ...]:
    return ((int(addresses[position]) - region.start) // (region.itemsize or use.width),)
