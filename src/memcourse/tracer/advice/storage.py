"""Advice on constant memory and local memory."""

from memcourse.tracer.advice.findings import (
    REGISTERS,
    STENCILS,
    WAVEFRONT,
    Finding,
    about,
    amount,
    counted,
)
from memcourse.tracer.advice.patterns import Pattern
from memcourse.tracer.records import Access, Advice


def _is_copied(access: Access, everything: list[Access]) -> bool:
    """Whether neighbouring lanes copy a table to on-chip memory, which is already the usual fix."""
    stores = (a for a in everything if a.space == "shared" and a.kind == "store")
    is_stored = any(a.counts.elements == access.counts.elements for a in stores)
    return is_stored and Pattern(access).along(0) == access.itemsize


def constant(own: list[Access], everything: list[Access]) -> Finding | None:
    if not (own := [access for access in own if not _is_copied(access, everything)]):
        return None
    access = max(own, key=lambda access: access.counts.conflicts)
    if access.counts.wavefronts_per_request < 1.5:
        return None
    cause = "The lanes of a warp use different indices, and constant memory serves one address "
    fix = f"Keep `{access.array}` in global or on-chip memory, or let a whole warp use one index."
    count = counted(access)
    advice = about(access, "constant memory", count, f"{cause}at a time.", fix, STENCILS)
    return Finding(advice, WAVEFRONT * sum(each.counts.conflicts for each in own), own)


def local(own: list[Access]) -> Finding | None:
    if all(access.kind == "store" for access in own):
        return None  # the arguments of `printf`
    varying = [access for access in own if Pattern(access).distinct.max() > 1]
    loads = [access for access in own if access.kind == "load"]
    access = max(varying or loads, key=lambda access: access.counts.sectors)
    name = "A thread's own array" if " " in access.array else f"`{access.array}`"
    count = f"{name} is in local memory: each {access.kind} takes "
    count += f"{amount(access.counts.sectors_per_request)} sectors, and would take 0 in registers."
    if varying:
        cause = "Its index differs between lanes, and a register cannot be chosen by an index."
        fix = "Go over all its elements in an unrolled loop, and choose with a comparison. Or "
        fix += "keep the array in on-chip memory, with one column for each thread."
    else:
        cause = "All lanes use one index, but the compiler does not know it, or the array is too "
        cause += "large for registers."
        fix = "Give the loops over it constant bounds and unroll them, so that every index is a "
        fix += "constant. If the array is large, work on a part of it at a time."
    advice = about(access, "local memory", count, cause, fix, REGISTERS)
    return Finding(advice, sum(each.counts.sectors for each in own), own)


def spills(everything: list[Access], sectors: float) -> Finding:
    """A spill has no line of its own, so the advice names the kernel's busiest access."""
    busiest = max(everything, key=lambda access: access.counts.requests)
    count = f"Spills move {sectors:,.0f} sectors of local memory, and could move 0."
    cause = "Each thread holds more values at once than it has registers for."
    fix = "Give each thread fewer values, or more registers: use smaller blocks or looser bounds."
    advice = Advice("local memory", "local memory", busiest.line, count, cause, fix, REGISTERS)
    return Finding(advice, sectors, [])
