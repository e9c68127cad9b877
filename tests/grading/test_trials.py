"""With a GPU, the trial of an answer in CuPy runs again, so it must make its own inputs."""

import pytest

from memcourse import Grader, modelled_gpu
from memcourse.grading.registry import exercises
from memcourse.machine import gpu
from tests.grading import solutions

NAMES = "02.snapshots 02.readings 02.cool_yet 03.stages 03.timer 03.short 04.upload_order"
NAMES += " 10.arrays 10.overlap 10.loader 05.to_soa 14.nearest 14.column_means"


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES.split())
def test_a_solutions_trial_can_run_again_at_other_speeds(name):
    g = Grader(name)
    with gpu.ignored():
        exercises(name[:2])[name].grade(g, *solutions.run(*solutions.solution(name)))
    with modelled_gpu() as second:  # in the place of a real GPU
        assert "It also ran" in g.rerun.run()
    assert second.learners("upload", "kernel")
