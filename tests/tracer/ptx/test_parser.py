"""Damaged PTX is either read, or refused with a KernelError. Nothing else may happen."""

import random
import re

import pytest

from memcourse import KernelError
from memcourse.machine import course
from memcourse.machine.errors import Line
from memcourse.tracer.ptx import parser

STORED = sorted(course.shipped().glob("modules/recordings/ptx/*/*.ptx"))
LINE = Line("k", 1, "")
STRAY = [*'{}[]();:,@!%|+-."\n', "/*", "0x", "0f", ".reg", ".func", ".loc", "é", "9" * 5000]


def parsed(text):
    return parser.parse(text, lambda file, number: Line(file, number, ""), LINE)


def damaged(text, rng):
    pieces = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(pieces))
        other = rng.choice(pieces if rng.random() < 0.5 else STRAY)
        pieces[at : at + rng.choice([0, 1, 1, 5])] = [other] * rng.randint(0, 1)
    return "".join(pieces[: rng.choice([None, None, None, rng.randrange(len(pieces))])])


def test_every_instruction_of_the_stored_kernels_is_read():
    assert STORED
    for path in STORED:
        text = path.read_text()
        found = [i.name for f in parsed(text).functions.values() for i in f.instructions]
        lines = re.sub(r"(?m)(;|^\s+\{)(?=[ \t]*[a-z@])", "\\1\n\t", text)  # inline assembly
        written = re.findall(r"(?m)^\s+(?:@!?%?\w+ )?([a-z][\w.:]*)[ \t;]", lines)
        assert [name for name in found if name != "nounroll"] == written


@pytest.mark.parametrize("seed", range(4))
def test_damaged_text_is_read_or_refused(seed):
    rng, refused = random.Random(seed), 0
    for _ in range(300):
        try:
            parsed(damaged(rng.choice(STORED).read_text(), rng))
        except KernelError as error:
            assert "cannot read this kernel's PTX" in error.problem
            refused += 1
    assert 30 < refused < 290


@pytest.mark.parametrize("piece", ["{", ".a ", "a", '"', "(", ".a .b32 ", "mov.b32 {", " "])
def test_a_long_repetition_is_refused(piece):
    """A pattern that backtracks would never finish these."""
    with pytest.raises(KernelError):
        parsed(".entry k() {" + piece * 20_000 + "?; }")
