"""Advice on atomics that take turns at one address."""

from memcourse.tracer.advice.findings import ON_CHIP, WAVEFRONT, Finding, about, amount
from memcourse.tracer.advice.patterns import Pattern
from memcourse.tracer.records import Access

_KIND = "contended atomics"
_CROWD = 8  # updates for each address
_LARGEST_COPY = 48 * 1024  # bytes of on-chip memory
_IN_THE_WARP = (
    "Combine the values of a warp first, with shuffles, and let one lane make the atomic."
)


def _lanes_for_each_address(access: Access) -> float:
    pattern = Pattern(access)
    return len(pattern.addresses) / int(pattern.distinct.sum())


def in_global_memory(
    own: list[Access], everything: list[Access], by_compiler: bool
) -> Finding | None:
    if not (atomics := [access for access in own if access.kind == "atomic"]):
        return None
    access = max(atomics, key=lambda access: access.counts.elements)
    updates, together = sum(a.counts.elements for a in atomics), _lanes_for_each_address(access)
    reach = max(a.evidence.high for a in atomics) - min(a.evidence.low for a in atomics)
    places = reach // access.itemsize + 1
    loads = [a for a in everything if a.space == "global" and a.kind == "load"]
    inputs = max((a.counts.elements for a in loads), default=access.counts.requests * 32)
    is_staged = any(a.space == "shared" and a.kind != "load" for a in everything)
    # Far fewer updates than inputs show that the kernel has already combined its values.
    is_partial = 16 * updates <= inputs
    # Lanes that meet at an address show that this is no block's own copy being added.
    crowd = _CROWD if together == 1 else _CROWD // 2
    if together >= 2:
        if is_partial and together < 16:
            return None
    elif (is_staged and together == 1) or 2 * updates < inputs or updates < crowd * places:
        return None
    count = f"`{access.array}` gets {updates:,} atomic updates, and "
    if places == 1:
        count += "one for each block would do."
        cause = "All of them go to one address, so they take turns."
        fix = "Combine the values of a block first, with shuffles or in on-chip memory, and let "
        fix += "one thread make the atomic."
    elif together < 16 and reach < _LARGEST_COPY and updates >= crowd * places:
        count += f"{places:,} for each block would do."
        cause = f"They crowd on {places:,} addresses, and those on one address take turns."
        fix = f"Give each block its own copy of `{access.array}` in on-chip memory, and add that "
        fix += "to global memory once, at the end. Give each block many elements."
    elif together >= 2:
        count += f"{round(updates / together):,} would do."
        cause = f"On average {amount(together)} lanes of a warp update one address, and take turns."
        fix = _IN_THE_WARP.replace("a warp", "the lanes with one address")
        fix += " Or keep a copy for each block in on-chip memory." * (reach < _LARGEST_COPY)
    else:
        count += f"{places:,} would do."
        cause = f"Each address gets about {updates // places:,} of them, which take turns."
        fix = "Let one thread combine many values for an address, and then make one atomic."
    if by_compiler:
        fix = "Combine the values of a program first, as `tl.sum` or `tl.histogram` does, and make "
        fix += "one atomic for each address."
    if is_partial:
        cause = f"Each thread has combined its own values, but every lane still makes one. {cause}"
    waste = updates * (1 - 1 / max(together, updates / places))
    return Finding(about(access, _KIND, count, cause, fix, ON_CHIP), waste, atomics)


def on_chip(own: list[Access]) -> Finding | None:
    """Only a single value gets advice. A block's own copy of an array is already the usual fix."""
    atomics = [access for access in own if access.kind == "atomic"]
    if not atomics or max(a.evidence.high for a in own) > min(a.evidence.low for a in own):
        return None
    access = max(atomics, key=lambda access: access.counts.conflicts)
    if (turns := access.counts.wavefronts_per_request) < _CROWD:
        return None
    count = f"Each atomic update of `{access.array}` takes {amount(turns)} wavefronts, and could "
    cause = "The lanes of a warp all update one address, so they take turns."
    advice = about(access, _KIND, f"{count}take 1.", cause, _IN_THE_WARP, ON_CHIP)
    return Finding(advice, WAVEFRONT * sum(a.counts.conflicts for a in atomics), atomics)
