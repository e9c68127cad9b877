"""`memcourse record` on a small course whose demos need only the CPU."""

import json

import nbformat
import pytest
from typer.testing import CliRunner

from memcourse import CourseError
from memcourse.commands import app
from memcourse.machine import course, gpu
from memcourse.measuring import recordings
from memcourse.teaching import notebooks

START = """import os
from memcourse import experiment
from memcourse.measuring import recordings
recordings._versions = dict  # there may be no CuPy to ask

@experiment(needs="cpu")
def demo(n):
    yield dict(n=n)
"""
FIGURE = """from memcourse.figures.style import finish, new_figure
figure = new_figure()
axes = figure.subplots()
axes.bar(0, int(open("height.txt").read()))
axes.set_ylim(0, 4)
finish(figure, "One bar", "It is blue.")
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gpu, "why_not", lambda: None)
    monkeypatch.setattr(recordings, "device_folder", lambda folder: folder / "card")
    return tmp_path / "modules" / "01_small.ipynb"


def write(module, *cells):
    cells = [nbformat.v4.new_code_cell(cell) for cell in (START, *cells)]
    notebooks.write(module, nbformat.v4.new_notebook(cells=cells))


def record(*options):
    result = CliRunner().invoke(app, ["record", *options], catch_exceptions=False)
    return result.exit_code, result.output


def stored(module):
    content = json.loads((module.parent / "recordings/card/01_small.json").read_text())
    return content["format"], [entry["data"] for entry in content["experiments"].values()]


@pytest.mark.slow
def test_record_render_check_and_an_interruption(module):
    write(module, "demo(1)")
    assert record("1")[0] == 0
    assert stored(module) == (1, [[[1]]])
    assert record("--render")[0] == 0
    assert "recorded on" in notebooks.read(module).cells[1].outputs[0].data["text/html"]

    notebook = notebooks.read(module)
    notebook.cells[1].source = "demo(2)"
    notebooks.write(module, notebook)
    code, output = record("--check")
    assert code == 1 and "demo has no recording" in output and "outputs are out of date" in output

    write(module, "demo(2)", "os._exit(1)", "demo(3)")
    code, output = record()
    assert code == 1 and "Python crashed" in output
    assert stored(module) == (1, [[[1]], [[2]]])

    write(module, "demo(2)")
    assert record()[0] == 0
    assert stored(module) == (1, [[[2]]])
    assert record("--check")[0] == 0


def test_missing_runs_only_the_experiments_that_have_no_recording(module):
    write(module, "demo(1)")
    record()
    path = module.parent / "recordings/card/01_small.json"
    path.write_text(path.read_text().replace('"date": "2', '"date": "1'))
    write(module, "demo(1)", "demo(2)")
    assert record("--missing")[0] == 0
    assert stored(module) == (1, [[[1]], [[2]]])
    assert [entry["date"][0] for entry in recordings.load(path).values()] == ["1", "2"]


def test_recording_needs_a_gpu_and_a_real_module(module, monkeypatch):
    write(module)
    with pytest.raises(CourseError, match="no module '7'(?s:.*)01_small"):
        record("7")
    monkeypatch.setattr(gpu, "why_not", lambda: "CuPy is not installed")
    with pytest.raises(CourseError, match="Recording needs a GPU: CuPy is not installed"):
        record()


@pytest.mark.slow
def test_check_names_each_figure_that_is_blank_or_differs(module):
    def draw(height):
        (module.parent / "height.txt").write_text(str(height))

    def checked():
        code, output = record("--check")
        assert code == 1
        return output

    write(module, FIGURE)
    draw(0)
    assert 'cell 2: the figure "One bar" is blank: the code draws no' in checked()
    draw(3)
    assert record("--render")[0] == 0
    assert record("--check")[0] == 0
    draw(2)
    assert 'the figure "One bar" differs from the stored one' in checked()


def test_rendering_keeps_a_documented_figure_whose_cell_draws_nothing(module):
    cell = nbformat.v4.new_code_cell("print('no result')", metadata={"tags": ["show-plot"]})
    notebooks.write(module, nbformat.v4.new_notebook(cells=[cell]))
    course.write_whole(copy := module.parents[1] / "docs/01-plot.png", b"the old figure")
    assert record("--render")[0] == 0
    assert copy.read_bytes() == b"the old figure"
