import itertools
import re
from fractions import Fraction

import numpy as np
import pytest

from memcourse import check, trace_for
from memcourse.grading.budgets import draw_trace
from memcourse.grading.common import read_column
from memcourse.grading.registry import exercises, graders
from memcourse.grading.verdicts import FAILED, Verdict
from memcourse.kernels.compilers import nvrtc
from memcourse.kernels.cuda_kernels import CudaKernel
from tests.answers import RIGHT, WRONG
from tests.grading import solutions, wording


def label(case):
    return f"{case[0]}-{getattr(case[-1][0], '__name__', 'value')}"


def marks(case):
    if isinstance(case[-1][0], CudaKernel) and not nvrtc.available():
        return [pytest.mark.skip(reason="an answer in C++ needs NVRTC")]
    return [pytest.mark.gpu] * graders()[case[0]].needs_gpu


def marked(cases):
    return [pytest.param(case, marks=marks(case)) for case in cases]


@pytest.mark.parametrize("case", marked(WRONG), ids=label)
def test_a_wrong_answer_is_rejected_for_its_reason(case):
    name, reason, answers = case
    verdict = check(name, *answers)
    assert verdict.status == "not yet"
    assert re.search(reason, verdict.message), verdict.message
    assert not wording.leaks(verdict)


@pytest.mark.slow
@pytest.mark.parametrize("case", marked(RIGHT), ids=label)
def test_another_right_answer_passes(case):
    verdict = check(case[0], *case[1])
    assert verdict.passed, verdict
    assert not wording.leaks(verdict)


@pytest.mark.parametrize("name", graders())
def test_every_exercise_has_its_test_answers(name):
    assert sum(case[0] == name for case in WRONG) >= 2
    assert not graders()[name].is_kernel or any(case[0] == name for case in RIGHT)


def test_a_graders_name_is_found_in_a_message_and_in_a_picture():
    probe = trace_for(2, read_column, np.ones((2, 2)), np.ones(2))
    for parts in [(str(probe.accesses[0].line),), ("", draw_trace(probe))]:
        assert wording.leaks(Verdict("04.share_out", FAILED, *parts)) == {"read_column"}


def returning(value):
    return lambda *arguments: value


NONSENSE = [None, "3", [], {}, [[1], [2, 3]], (None, None), (1, [2], 3), -1, 10**30, np.nan, 1j]
NONSENSE += [np.array(2), np.ones((2, 3)), np.array(["a", "b"]), Fraction(1, 3), range(3)]


@pytest.mark.slow
@pytest.mark.parametrize("name", [n for n, e in exercises().items() if not e.needs_gpu])
def test_nonsense_gets_a_verdict_and_no_traceback(name, no_pictures):
    source, names = solutions.solution(name)
    correct = solutions.run(source, names)
    for value, place in itertools.product(NONSENSE, range(len(correct))):
        for nonsense in (value, returning(value)):
            verdict = check(name, *correct[:place], nonsense, *correct[place + 1 :])
            assert verdict.status == "not yet" and not wording.leaks(verdict), verdict
