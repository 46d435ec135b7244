"""The statistics' error rates, in seeded simulations. Unless a test says otherwise, a side has 60 profiles from 6 pods
and 200 functions; traffic varies by 30%, and shares by 5% between pods and 10% between minutes."""

import json
import subprocess

import pytest

from support.profiling import compile_c
from support.tools import BUILD


@pytest.fixture(scope="module")
def simulate(tmp_path_factory):
    libraries = ["-Wl,--gc-sections", BUILD / "obj" / "common.a", "-lcjson", "-lprotobuf-c", "-lz", "-lm"]
    program = compile_c("statistics/simulate.c", tmp_path_factory.mktemp("simulation") / "simulate", *libraries)

    def run(trials, *options):
        """Each count as a percentage of the trials."""
        counts = json.loads(subprocess.check_output([program, f"--trials={trials}", *options]))
        print(trials, *options, counts)
        rates = {name: 100 * count / trials for name, count in counts.items()}
        return {**rates, "changed": rates["regressed"] + rates["improved"]}

    return run


def test_equal_releases_are_called_unchanged(simulate):
    rates = simulate(1000)
    assert rates["changed"] <= 1 and rates["unchanged"] >= 90 and rates["intervalsMissed"] <= 1


def test_a_function_that_grows_from_two_to_three_percent_is_named_first(simulate):
    rates = simulate(1000, "--growth=1")
    assert rates["namedFirst"] >= 95 and rates["intervalsMissed"] <= 1


def test_growth_of_the_threshold_is_not_called_unchanged_however_few_the_samples(simulate):
    rates = simulate(300, "--growth=5", "--profiles=10", "--samples=20")
    assert rates["unchanged"] + rates["improved"] <= 5 and rates["undecided"] > 0


@pytest.mark.parametrize(
    "options",
    [
        "--skew=0",
        "--skew=1.5",
        "--functions=5",
        "--samples=100",
        "--pods=1",
        "--odd-pods=0.3",
        "--drift=0.15",
        "--new-traffic=1.3",
        "--traffic=0 --pod-traffic=0.3",
    ],
)
def test_false_alarms_stay_rare_under_other_noise(simulate, options):
    assert simulate(300, *options.split())["changed"] <= 1


@pytest.mark.parametrize(
    "trials, options",
    [(300, "--functions=20"), pytest.param(500, "--profiles=250 --functions=20", marks=pytest.mark.soak)],
)
def test_looking_again_after_every_profile_keeps_false_alarms_rare(simulate, trials, options):
    assert simulate(trials, "--looks-again", *options.split())["changed"] <= 1
