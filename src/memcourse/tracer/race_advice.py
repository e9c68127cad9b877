"""Say what would end a race."""

import re
from typing import NamedTuple

from memcourse.tracer.faults import Words
from memcourse.tracer.manners import Manner
from memcourse.tracer.tally import Site

_PLACE = r"\*?[\w.]+(?:\[(?:[^][]|\[(?:[^][]|\[[^][]*\])*\])*\])*"
_ASSIGNMENT = re.compile(rf"({_PLACE})\s*(\+\+|--|[-+*/|&^]?=(?!=))([^;]*)")
_INCREMENT = re.compile(rf"(\+\+|--)({_PLACE})")


class Pair(NamedTuple):
    new: Site
    old: Site
    same_block: bool
    is_signalled: bool  # the new access's thread has read a signal that follows the old access
    uses_signals: bool  # the kernel reads a flag or a counter to learn that others have finished


def _code(site: Site) -> str:
    """The site's line without its comment. In C++, `//` after a statement starts one."""
    return re.split(r"#|(?<=[;{}])\s*//", site.line.text)[0].replace("->", ".")


def _assignments(site: Site) -> list[tuple[str, str, str]]:
    """The target, the operator and the value of each assignment on a line, without spaces."""
    code = _INCREMENT.sub(r"\2\1", _code(site))
    found = (_ASSIGNMENT.match(code, word.start()) for word in re.finditer(r"\*?\b\w", code))
    parts = [[part.replace(" ", "") for part in each.groups()] for each in found if each]
    return [(target, operator, value) for target, operator, value in parts]


def _updates(store: Site, other: Site) -> bool:
    """Whether a store computes an element from its old value, which is what `other` touches."""
    lines = f"{_code(store)};{_code(other)}"
    for target, operator, value in _assignments(store):
        if "[" not in target and target[0] != "*":
            continue
        array = re.escape(target.partition("[")[0].lstrip("*"))
        elements = re.findall(rf"(?<![\w.])(?={array}\[){_PLACE}", lines)
        holders = [name for name, _, loaded in _assignments(other) if target in loaded]
        uses_old = operator != "=" or target in value or {*holders} & {*re.findall(r"\w+", value)}
        if uses_old and {each.replace(" ", "") for each in elements} <= {target}:
            return True
    return False


def _may_update_one_place(pair: Pair) -> bool:
    """Whether an atomic can end the race. It may, if the source is not there to say otherwise."""
    both = [(pair.new, pair.old), (pair.old, pair.new)]
    stores = [(site, other) for site, other in both if site.kind == "store"]
    return bool(stores) and all(_updates(*each) or not _assignments(each[0]) for each in stores)


def advice(pair: Pair, words: Words) -> str:
    barrier, atomic_add, fence = (
        f"`{word}`" for word in (words.barrier, words.atomic_add, words.fence)
    )
    manners, kinds = pair.new.manner | pair.old.manner, {pair.new.kind, pair.old.kind}
    if pair.is_signalled:
        return (
            "This thread has seen the other thread's signal, but it may still read an old value. "
            f"Put a fence, such as {fence}, between reading the signal and reading the data."
        )
    if Manner.ONE_BLOCK in manners and not pair.same_block:
        return f"This atomic is indivisible only within one block. Use one like {atomic_add}."
    if Manner.POLLS in manners and "store" in kinds and Manner.VOLATILE not in manners:
        return "Other threads wait on this place, so write it with an atomic, such as an exchange."
    if pair.uses_signals and pair.same_block:
        return (
            f"A lock or a flag hands data on only with a fence on each side, such as {fence}: one "
            f"before the signal, and one after the wait. Otherwise, put {barrier} between the two."
        )
    if kinds == {"load", "atomic"} and not (pair.same_block or pair.uses_signals):
        return "The result of atomics from several blocks is complete only in a later launch."
    if kinds == {"load", "atomic"} and pair.same_block:
        return f"The result of atomics is complete only after {barrier}, or in a later launch."
    if pair.uses_signals:
        return (
            "A flag or a counter hands data to another block only with a fence on each side, such "
            f"as {fence}. The first block needs one after its last access to the data, and before "
            f"its signal. If one thread signals for its block, it also needs {barrier} before the "
            "signal. A fence for one block is not enough."
        )
    atomic = f" If many threads update one place, use an atomic, such as {atomic_add}."
    atomic *= _may_update_one_place(pair)
    if kinds == {"store"}:
        return f"Give each thread a place of its own to write.{atomic}"
    is_one_update = atomic and pair.new.line == pair.old.line and _assignments(pair.new)
    if pair.same_block and pair.new.space == "shared" and not is_one_update:
        return (
            f"Threads run in no fixed order, even in a warp. Put {barrier} between the two "
            f"accesses.{atomic}"
        )
    start = "`volatile` puts no accesses in order. " * (Manner.VOLATILE in manners)
    return f"{start}Threads run in no fixed order.{atomic or ' Write to a separate array.'}"
