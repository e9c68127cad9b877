"""Say which accesses of a launch are wasteful, why, and what to change.

The counts tell how much is wasted, and the addresses in each access's `Evidence` tell why. Both
executors and `estimate` come here.
"""

from collections import defaultdict
from collections.abc import Iterable

from memcourse.tracer.advice import alignment, banks, crowding, programs, sectors, storage, tiles
from memcourse.tracer.advice.findings import Finding, work
from memcourse.tracer.advice.patterns import Pattern
from memcourse.tracer.records import Access, Advice

_NEGLIGIBLE = 0.05  # of the launch's traffic


def findings(
    accesses: Iterable[Access], *, by_compiler: bool = False, is_timed: bool = False
) -> list[Finding]:
    """At most one for each array and kind, with the most wasteful first.

    `by_compiler` says that a compiler shares out each block's work and arranges its on-chip memory.
    `is_timed` says that the caller will keep only the findings whose fix saves time.
    """
    everything = [access for access in accesses if access.evidence.glimpses]
    arrays: dict[tuple[str, str], list[Access]] = defaultdict(list)
    direct = [] if by_compiler else tiles.in_global_memory(everything)
    explained = {id(access) for finding in direct for access in finding.accesses}
    for access in (access for access in everything if id(access) not in explained):
        arrays[access.space, access.array].append(access)
    found: list[Finding | None] = [*direct]
    for (space, _), own in arrays.items():
        if space == "global":
            found.append(crowded := crowding.in_global_memory(own, everything, by_compiler))
            rest = [access for access in own if not crowded or access.kind != "atomic"]
            split = [a for a in rest if by_compiler and programs.is_split(Pattern(a), everything)]
            rest = [access for access in rest if access not in split]
            apart = sectors.uncoalesced(rest, everything, by_compiler)
            found.append(apart or (sectors.many_lines(own) if is_timed else None))
            narrow = programs.split_by_offset(split, own)
            found.append(narrow or alignment.misaligned(rest, everything))
        elif space == "shared" and not by_compiler:
            found += [crowding.on_chip(own), banks.conflicts(own)]
        elif space == "constant":
            found.append(storage.constant(own, everything))
        elif space == "local":
            found.append(storage.local(own))
    least = _NEGLIGIBLE * sum(map(work, everything))
    ranked = sorted(filter(None, found), key=lambda finding: -finding.waste)
    saved: dict[str, float] = defaultdict(float)  # one fix may save a little in several arrays
    for finding in ranked:
        saved[finding.advice.fix] += finding.waste
    return [finding for finding in ranked if saved[finding.advice.fix] >= least]


def explanation(access: Access, everything: Iterable[Access]) -> Advice | None:
    """The advice on the waste of one access, however small that is beside the launch's traffic."""
    if not access.evidence.glimpses:
        return None
    if access.space == "shared":
        found = banks.conflicts([access])
    else:
        others = list(everything)
        found = sectors.uncoalesced([access], others, False) or alignment.misaligned(
            [access], others
        )
    return found and found.advice
