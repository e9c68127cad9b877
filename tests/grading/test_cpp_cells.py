"""What a learner sees who edits the cell of an exercise in CUDA C++."""

import linecache
import re

import pytest

from memcourse import check, cuda_kernel
from memcourse.kernels.compilers import nvrtc
from memcourse.kernels.compilers.cpp.text import is_unstarted
from memcourse.machine import course
from memcourse.teaching import notebooks

pytestmark = pytest.mark.skipif(not nvrtc.available(), reason="an answer in C++ needs NVRTC")
TEMPLATES = {
    re.search(r'check\("(.*?)"', cell.source)[1]: cell.source
    for path in course.notebooks(course.shipped() / "exercises", ["11", "12"])
    for cell in notebooks.read(path).cells
    if cell.cell_type == "code" and "// ..." in cell.source
}


def verdict_on(cell):
    cell, names = cell.replace("\ncheck(", "\nverdict = check("), {}
    linecache.cache["<cell>"] = len(cell), None, cell.splitlines(keepends=True), "<cell>"
    exec(compile(cell, "<cell>", "exec"), {"check": check, "cuda_kernel": cuda_kernel}, names)
    return names["verdict"]


@pytest.mark.parametrize("name", TEMPLATES)
def test_an_untouched_template_is_not_attempted(name):
    assert verdict_on(TEMPLATES[name]).status == "not attempted"


@pytest.mark.parametrize(
    "start", ['source = """\\\n', '# A note.\n\nsource = """\n', 'source = """']
)
@pytest.mark.parametrize(
    "answer, fault",
    [
        ("// ...\n    y[n] = 0; // here", "Out of bounds"),
        ("y[n] = 0; // here\n    // ...", "Out of bounds"),
        ("int i = thread.x; // here\n    // ...", '"thread" is undefined'),
        ("// ...\n    y[0] = first;\n    y[1] = second; // here", "Also"),
    ],
)
def test_a_fault_beside_the_mark_has_the_cells_line_number(start, answer, fault):
    cell = TEMPLATES["11.scale_and_add"].replace('source = """\\\n', start)
    cell = cell.replace("// ...", answer)
    number = cell[: cell.index("// here")].count("\n") + 1
    verdict = verdict_on(cell)
    assert verdict.status == "not yet"
    assert fault in verdict.message and f"line {number}:" in verdict.message, verdict


@pytest.mark.parametrize("mark", ["", "// ...\n"])
def test_a_missing_brace_is_the_compilers_error(mark):
    cell = TEMPLATES["11.scale_and_add"].replace("// ...", f"{mark}if (n) {{")
    assert re.search(r"never closed.*\n.*line 3: +float\* y", verdict_on(cell).message)


@pytest.mark.parametrize(
    ("middle", "unstarted"),
    [
        ("for (int n = 0; n < 4; n++) {\n float& x = y[n];\n // ...\n }", True),
        ("for (int n = 0; n < 4; n++) {\n y[n] = 1;\n // ...\n }", False),
        ("for (int n = 0; n < 4; n++) {\n // ...\n y[n] = 1;\n }", False),
        ("if (y) {\n // ...\n }", False),
    ],
)
def test_an_answer_may_be_the_body_of_a_given_loop(middle, unstarted):
    assert is_unstarted(f"__global__ void k(float* y) {{\n{middle}\n y[0] = 0;\n}}") == unstarted
