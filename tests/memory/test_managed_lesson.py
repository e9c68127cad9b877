"""Module 07's own cells, managed ones too, on the modelled GPU. Nothing is stored."""

import ast
import re
from contextlib import nullcontext
from pathlib import Path

import nbformat
import pytest

from memcourse import modelled_gpu
from memcourse.figures.style import Picture
from memcourse.machine import gpu, host
from memcourse.models.cupy.pages import PAGE_BYTES

LESSON = Path(__file__).parents[2] / "modules" / "07_shared_spaces.ipynb"
TIMED = ("migrating", "arrivals", "plan_times", "managed_times")
ARRAY_BYTES = 2 << 20


@pytest.fixture(autouse=True)
def small_machine(set_managed, monkeypatch):
    monkeypatch.setenv("MEMCOURSE_MEMORY_MB", "16")
    monkeypatch.setattr(host, "name", lambda: "a CPU")
    monkeypatch.setattr(gpu, "release", gpu.fence)  # memory must go without a garbage collection


def run_cell(source, path, names, figures):
    path.write_text(source, encoding="utf-8")
    tree = ast.parse(source)
    last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, path, "exec"), names)
    if last and (figures or not re.match(r"(\w+\.)?(plot|draw)_", ast.unparse(last))):
        return eval(compile(ast.Expression(last), path, "eval"), names)


def run_lesson(folder, *, figures=False, pages=True):
    """The notebook's variables, and what each cell displays and does, by its tags or number."""
    names, shown, runs = {"__name__": "lesson"}, {}, {}
    for number, cell in enumerate(nbformat.read(LESSON, 4).cells):
        if cell.cell_type != "code":
            continue
        keys = cell.metadata.get("tags") or [number]
        block = modelled_gpu(races="collect", memory_bytes=24 * ARRAY_BYTES)
        with nullcontext() if "with modelled_gpu" in cell.source else block as run:
            if run:
                run.attributes["ConcurrentManagedAccess"] = int(pages)
                runs[keys[0]] = run
            value = run_cell(cell.source, folder / f"cell{number}.py", names, figures)
            assert not run or not gpu.model().allocations.live("managed")
        shown |= dict.fromkeys(keys, value)
    return names, shown, runs


def managed_sizes(runs):
    return [size for run in runs.values() for kind, size in run.allocated if kind == "managed"]


@pytest.mark.slow
def test_where_it_is_allowed_every_demo_runs_and_reaches_its_figure(tmp_path, capsys):
    names, shown, runs = run_lesson(tmp_path, figures=True)
    assert all(len(names[name]) for name in TIMED)
    assert "the host reads 42.0" in capsys.readouterr().out
    assert names["run"].pages_migrated == {"to the GPU, on demand": 16, "to the CPU, on demand": 1}
    assert [key for key, run in runs.items() if run.races] == ["show-stale"]
    assert shown["show-stale"].endswith("after a fence: 100.0")

    assert list(names["migrating"].side) == (["gpu"] * 10 + ["cpu"] * 10) * 3
    (judged,) = shown["show-kokkos-test"].itertuples()  # a modelled pass is not judged
    assert judged.source.startswith("published") and judged.passes
    pictures = {tag: value.alt for tag, value in shown.items() if isinstance(value, Picture)}
    assert "managed (model) on the GPU" in pictures["show-migration"]
    assert "the model, prefetched" in pictures["show-prefetch"]
    assert " ms" in pictures["show-plans"]
    assert "managed" in pictures["show-map"]

    (prefetching,) = [run for run in runs.values() if run.count("prefetch")]
    assert prefetching.pages_migrated["to the GPU, prefetched"] == 3 * ARRAY_BYTES // PAGE_BYTES
    assert max(managed_sizes(runs)) == ARRAY_BYTES


@pytest.mark.slow
def test_where_pages_do_not_migrate_the_timings_are_skipped_with_the_reason(tmp_path):
    names, _, runs = run_lesson(tmp_path, pages=False)
    assert all("does not migrate pages on demand" in names[name].reason for name in TIMED)
    assert managed_sizes(runs) == [96]  # the View of shape (3, 4), which is not timed


def test_where_it_is_forbidden_the_rest_runs_and_none_is_allocated(set_managed, tmp_path):
    set_managed("0")
    names, _, runs = run_lesson(tmp_path)
    assert len(names["unmanaged"]) and len(names["times"])
    assert managed_sizes(runs) == []
