"""Each sample says which process and thread it is from."""

import pytest

from support.native import LIBCS, program
from support.profiling import profile


def origins(taken, function):
    return {
        (sample.labels["process_name"], sample.labels["thread_name"])
        for sample in taken.samples
        if function in sample.names
    }


@pytest.mark.parametrize("libc", LIBCS)
def test_samples_carry_the_names_of_their_process_and_thread(libc):
    run = profile(program("named.c", libc, name="shop3"), "names")
    for kind in ("cpu", "heap", "alloc"):
        assert ("shop3", "pool-N-ioN") in origins(run[kind], "pooled"), kind
    assert ("shop3", "pool-N-ioN") in origins(run["wall"], "pooled")
    assert ("shop3", "flusher") in origins(run["cpu"], "names_itself")
    assert ("job-N", "job-N") in origins(run["cpu"], "in_child")
    assert ("shop3", "shop3") in origins(run["wall"], "names")
    threads = {sample.labels.get("thread_name") for sample in run["cpu"].samples}
    assert threads <= {"shop3", "pool-N-ioN", "flusher", "job-N", None}


def test_static_program_has_them_too():
    cpu = profile(program("named.c", "glibc", "-static", name="static3"), "names")["cpu"]
    assert ("static3", "pool-N-ioN") in origins(cpu, "pooled"), cpu


def test_names_past_the_limit_share_one():
    cpu = profile(program("named.c"), "endless_names", types="cpu")["cpu"]
    assert "[other]" in {thread for _, thread in origins(cpu, "endless_names")}
