"""What holds for every notebook of the course. nbval itself runs modules/ and solutions/."""

import base64
import re
import subprocess
import sys

import pytest

import memcourse
from memcourse.grading.registry import exercises
from memcourse.machine import course, listing
from memcourse.teaching import notebooks
from memcourse.teaching.notebooks import generating as generator
from memcourse.teaching.notebooks.copying import Original

ROOT = course.shipped()
NAMES = [path.name for path in course.notebooks(ROOT / "modules")]
each_module = pytest.mark.parametrize("name", NAMES, ids=lambda name: name[:2])


def text_of(notebook, kind):
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == kind)


def test_the_course_has_its_exercises():
    assert len(NAMES) == 17
    assert all(len(exercises(name[:2])) >= 4 for name in NAMES)


def test_at_least_twenty_answers_are_real_cupy_or_cuda_and_none_needs_a_gpu():
    cells = (cell for name in NAMES for cell in notebooks.read(ROOT / "solutions" / name).cells)
    answers = [cell.source for cell in cells if "BEGIN SOLUTION" in cell.source]
    assert sum(bool(re.search(r"import cupy|__global__", answer)) for answer in answers) >= 20
    assert not any(exercise.needs_gpu for exercise in exercises().values())


@each_module
def test_exercises_have_not_drifted_from_solutions(name):
    fresh = notebooks.as_text(generator.generated(ROOT / "solutions" / name))
    stored = (ROOT / "exercises" / name).read_text(encoding="utf-8")
    assert stored == fresh, "run `memcourse exercises`"


@each_module
def test_every_exercise_has_its_parts(name):
    solution, names = notebooks.read(ROOT / "solutions" / name), list(exercises(name[:2]))
    assert re.findall(r'check\(\s*"([^"]+)"', text_of(solution, "code")) == names
    for section in re.split(r"^## \d+\.", text_of(solution, "markdown"), flags=re.M)[1:]:
        assert "**What is checked.**" in section
        assert "<details><summary>" in section and re.search(r"^\*[^*].*\*$", section, re.M)
    tagged = [(c.cell_type, tag) for c in solution.cells for tag in notebooks.tags(c)]
    assert tagged.count(("markdown", "solution")) >= len(names)
    assert tagged.count(("markdown", "core")) == 1
    assert f'progress("{name[:2]}", strict=True)' in solution.cells[-1].source


@each_module
def test_an_exercise_notebook_imports_what_its_hints_and_likely_answers_use(name):
    notebook, imported = notebooks.read(ROOT / "exercises" / name), {}
    exec(next(cell.source for cell in notebook.cells if cell.cell_type == "code"), imported)
    prose = " ".join(cell.source for cell in notebook.cells if "lines of C++" not in cell.source)
    hints = " ".join(re.findall("<details>.*?</details>", prose, re.DOTALL))
    used = set(re.findall(r"(?<![\w.])\w+", " ".join(re.findall("`([^`]+)`", hints))))
    wanted = {"np", "math"} | used & {*memcourse.__all__, "ctypes"}
    if "threadIdx" in imported:
        wanted |= {"blockIdx", "blockDim", "gridDim"}
    assert wanted <= set(imported)


@each_module
def test_an_exercise_notebook_ends_with_links_onward(name):
    last = notebooks.read(ROOT / "exercises" / name).cells[-1].source
    order = [path.name for path in listing.lectures(ROOT)]
    following = [f"modules/{other}" for other in order[order.index(name) + 1 :][:1]]
    links = re.findall(r"\]\(\.\./(.*?)\)", last)
    assert links == [f"solutions/{name}", f"modules/{name}", *following]


@pytest.mark.slow
@each_module
def test_an_untouched_exercise_notebook_runs_and_says_not_attempted(name):
    run = notebooks.run(notebooks.read(ROOT / "exercises" / name), ROOT / "exercises")
    verdicts = {e["exercise"]: e["status"] for e in run.journal if e["kind"] == "verdict"}
    assert run.errors == []
    assert verdicts == dict.fromkeys(exercises(name[:2]), "not attempted")


@each_module
def test_a_module_has_its_parts_and_its_stored_figures_have_alt_text(name):
    module = notebooks.read(ROOT / "modules" / name)
    prose, tags = text_of(module, "markdown"), {t for c in module.cells for t in notebooks.tags(c)}
    assert all(part in prose for part in (" minutes", "**Questions.**", "## Key points"))
    assert {"core", "predict"} <= tags
    outputs = [output for cell in module.cells for output in cell.get("outputs", [])]
    figures = [output for output in outputs if "image/png" in output.get("data", {})]
    assert figures and all(figure.metadata["image/png"]["alt"] for figure in figures)


def test_the_readme_shows_module_04s_own_figure():
    cells = notebooks.read(ROOT / "modules" / NAMES[4]).cells
    (cell,) = [cell for cell in cells if "show-four-curves" in notebooks.tags(cell)]
    stored = base64.b64decode(cell.outputs[-1].data["image/png"])
    assert (ROOT / "docs/04-four-curves.png").read_bytes() == stored


def test_nbval_fails_when_a_solution_is_wrong(tmp_path):
    text = (ROOT / "solutions" / NAMES[4]).read_text(encoding="utf-8")
    wrong = tmp_path / "wrong.ipynb"
    wrong.write_text(text.replace("gpu_layout = left", "gpu_layout = right"), encoding="utf-8")
    command = [sys.executable, "-m", "pytest", "--nbval-lax", "--nbval-current-env", wrong.name]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 1
    assert "1 failed" in done.stdout and "Not solved: 04.yAx." in done.stdout


def test_the_readme_quotes_module_10s_own_gain():
    cells = notebooks.read(ROOT / "modules" / NAMES[10]).cells
    (cell,) = [cell for cell in cells if "show-waterfall" in notebooks.tags(cell)]
    [gain] = re.findall(r"fixes make a step [\d.]+× as fast", cell.outputs[-1].data["text/plain"])
    assert gain in (ROOT / "README.md").read_text(encoding="utf-8")


def test_every_notebook_is_listed_and_none_looks_like_a_learners_work():
    assert sorted(path.name for path in listing.lectures(ROOT)) == NAMES
    assert not [path for path in ROOT.glob("*/[0-9]*.ipynb") if Original.read(path).is_work]
