"""Read, run and write notebooks, for the commands that do."""

import json
import os
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

from memcourse.errors import CourseError
from memcourse.machine import course, journal
from memcourse.publishing.cells import tags

Notebook = Any  # nbformat's NotebookNode
LIVE = {"MEMCOURSE_REPLAY": "", "MEMCOURSE_RECORD": ""}  # run demos here, and store nothing


def read(path: Path) -> Notebook:
    try:
        content = json.loads(path.read_bytes())
        notebook = nbformat.convert(nbformat.reader.reads(json.dumps(content)), 4)
        for cell in notebook.cells:
            cell.source = cell.source.replace("\r\n", "\n")
            if not isinstance(cell.cell_type, str) or not isinstance(tags(cell), list):
                raise ValueError("a cell's type or tags are malformed")
    except Exception as error:  # nbformat raises whatever a malformed file leads it into
        reason = str(error).partition("\n")[0][:200]
        raise CourseError(f"{path} is not a readable notebook ({reason}).") from None
    return notebook


def as_text(notebook: Notebook) -> str:
    return nbformat.writes(notebook) + "\n"


def write(path: Path, notebook: Notebook) -> None:
    course.write_whole(path, as_text(notebook))


def clear_outputs(notebook: Notebook) -> None:
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None


@dataclass(frozen=True)
class Run:
    journal: list[dict[str, Any]]
    errors: list[str]  # of cells that are not tagged `raises-exception`, and the reverse


def _errors(notebook: Notebook) -> list[str]:
    errors = []
    for number, cell in enumerate(notebook.cells, 1):
        raised = [out for out in cell.get("outputs", []) if out.output_type == "error"]
        if "raises-exception" in tags(cell):
            errors += [] if raised else [f"cell {number} is meant to raise, and did not"]
        elif raised:
            text = re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(raised[0].traceback))
            errors.append(f"cell {number}: {text}")
    return errors


def kernel_options() -> dict[str, Any]:
    """For a manager whose kernel is this interpreter, whatever kernels the user has installed."""
    options = {"kernel_name": "python3", "kernel_spec_manager": KernelSpecManager(kernel_dirs=[])}
    if sys.platform != "win32":
        sockets = tempfile.gettempdir(), f"memcourse-{os.urandom(6).hex()}"
        options |= {"transport": "ipc", "ip": os.path.join(*sockets)}
    return options


def client(notebook: Notebook, folder: Path, **options: Any) -> NotebookClient:
    return NotebookClient(
        notebook,
        km=AsyncKernelManager(**kernel_options()),
        allow_errors=True,
        record_timing=False,
        store_widget_state=False,
        resources={"metadata": {"path": str(folder)}},
        **options,
    )


def run(notebook: Notebook, folder: Path, **settings: str) -> Run:
    """Run every cell in a new process, with these environment variables, storing the outputs."""
    with journal.fresh() as (path, environment):
        client(notebook, folder).execute(env=environment | settings, cleanup_kc=True)
        return Run(journal.read(path), _errors(notebook))
