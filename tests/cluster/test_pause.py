"""`podprof pause` and `resume`, on running pods."""

import time

from support.cluster import name_of, restarts
from support.workloads import ENABLED, container, deployment


def test_pause_and_resume_by_workload_namespace_and_cluster(cluster, podprof, namespace, shop):
    names = ("one", "other")
    app = container("app", shop, "slow-shop")
    cluster.apply(
        namespace, *(deployment(name, app, annotations={**ENABLED, "podprof.dev/service": name}) for name in names)
    )
    pods = {name: cluster.rolled_out(namespace, name)[0] for name in names}

    def switch(*arguments, paused):
        done = podprof.cli(*arguments)
        assert done.returncode == 0, done.stderr
        cluster.wait(lambda: {n for n in names if podprof.status(pods[n])["paused"]} == paused, arguments, namespace)
        return done.stdout

    assert switch("pause", "-n", namespace, "deployment/one", paused={"one"}).startswith("Paused 1 pod.")
    since = time.time_ns()
    podprof.await_profile(namespace, "other", where=lambda profile: profile.time > since + 4e9)
    assert not [profile for profile in podprof.profiles("one", namespace=namespace) if profile.time > since]

    switch("pause", "-A", paused={"one", "other"})
    switch("resume", "-n", namespace, "other", paused={"one"})
    switch("resume", "-n", namespace, paused=set())
    podprof.cli("resume", "-A")
    podprof.await_profile(
        namespace, "one", where=lambda profile: profile.time > since and profile.total("handle_order")
    )
    assert {name_of(pod): restarts(pod) for pod in cluster.pods(namespace)} == {name_of(p): 0 for p in pods.values()}


def test_pause_says_when_there_is_nothing_to_pause(podprof, namespace):
    assert podprof.cli("pause", "-n", namespace).returncode == 1
    for arguments, words in (
        (["absent"], "no workload"),
        (["service/x"], "not a kind"),
        (["-A"], "takes no namespace"),
    ):
        done = podprof.cli("pause", "-n", namespace, *arguments)
        assert done.returncode == 2 and words in done.stderr
