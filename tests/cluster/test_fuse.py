"""With a fault in the agent, a pod recovers by itself, and `podprof doctor` says what happened."""

from pathlib import Path

from support.cluster import container_statuses, is_ready, name_of
from support.faults import PLACES, plant
from support.native import program
from support.workloads import ENABLED, container, pod

# The shell is static, so it waits for the fault with no agent in it.
SCRIPT = "until [ -e /podprof/planted ]; do sleep 0.2; done; exec /bin/mortal serves >/work/out"


def app_status(found):
    return next((status for status in container_statuses(found) if status["name"] == "app"), {})


def test_the_pod_is_ready_by_its_third_start_and_doctor_names_the_fuse(cluster, podprof, namespace):
    image = cluster.image("mortal:1.0.0", "busybox", f"{program('mortal.c')}:/bin/mortal")
    has_worked = {"exec": {"command": ["busybox", "grep", "done", "/work/out"]}, "periodSeconds": 1}
    mounts = [{"name": "work", "mountPath": "/work"}]
    app = container("app", image, "busybox", "sh", "-c", SCRIPT, readinessProbe=has_worked, volumeMounts=mounts)
    volumes = [{"name": "work", "emptyDir": {}}]
    cluster.apply(namespace, *(pod(place, app, annotations=ENABLED, volumes=volumes) for place in PLACES))

    def awaited(place, condition, what):
        return cluster.wait(lambda: next(filter(condition, cluster.pods(namespace, place)), None), what, namespace)

    # The signal handler's first function runs with or without a window.
    for place, function in {**PLACES, "handler": "on_signal"}.items():
        waiting = awaited(place, lambda found: "running" in app_status(found).get("state", {}), "the first start")
        folder = f"/proc/{cluster.processes(waiting, 'podprof')[0]}/root/podprof/containers/app"
        plant(folder, function)
        Path(folder, "planted").touch()

    for place in PLACES:
        ready = awaited(place, is_ready, f"the pod with a fault in the {place} to be ready")
        assert [status["restartCount"] for status in container_statuses(ready)] == [0, 2]
        done = podprof.cli("doctor", "-n", namespace, f"pod/{name_of(ready)}")
        verdict = done.stdout.splitlines()[-1]
        assert done.returncode == 1 and verdict.split()[:2] == ["BROKEN", "fuse"], done.stdout
        assert all(words in verdict for words in ("The fuse has blown", "mortal (native)", "SIGILL", "agent build"))
