"""`memcourse calibrate`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from memcourse.machine import course
from memcourse.machine.errors import CourseError
from memcourse.models.estimates import calibration

_DISTURBED = "Stop any other program that uses the GPU, and measure again."


def calibrate(
    out: Annotated[
        Path | None, typer.Option(help="The file to write. Default: the GPU's name, with .toml.")
    ] = None,
    missing: Annotated[
        bool, typer.Option("--missing", help="Add to the file of --out only the figures it lacks.")
    ] = False,
) -> None:
    """Measure this GPU, and write a device file for `estimate`."""
    if missing and not out:
        raise CourseError("--missing adds to an existing file.", "Name that file with --out.")
    earlier = calibration.earlier_figures(out) if missing and out else None
    figures = calibration.calibrate()
    doubts = calibration.doubts(figures)
    if earlier and doubts:
        problem = f"{out} is unchanged, since the figures cannot all be right: {'; '.join(doubts)}."
        raise CourseError(problem, _DISTURBED)
    if earlier:
        figures = calibration.completed(earlier, figures)
    path = out or Path(re.sub(r"\W+", "-", figures["name"].removeprefix("NVIDIA ")) + ".toml")
    try:
        course.write_whole(path, calibration.as_toml(figures))
    except (OSError, ValueError) as error:
        problem = f"{path} cannot be written: {error}."
        raise CourseError(problem, "Give another file with --out.") from None
    if doubts:
        problem = f"{path} was written, but its figures cannot all be right: {'; '.join(doubts)}."
        raise CourseError(problem, _DISTURBED)
    print(f"Measured {figures['name']}. To use it: estimate(..., device={str(path)!r})")
