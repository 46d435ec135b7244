"""Python servers in a `restricted` pod, with nothing but the annotation."""

import contextlib
import shutil
from collections import Counter

from support.cluster import restarts
from support.python import FOLDER, under
from support.workloads import ENABLED, container, deployment

PORTS = {"gunicorn": 8000, "uwsgi": 8001}
LIBRARY = "/usr/lib/python3.11"
SERVICES = {f"podprof.dev/service.{name}": name for name in PORTS}
FILES = [
    "/usr/bin/python3.11:/usr/bin/python3",
    "/usr/bin/uwsgi-core",
    "/usr/lib/uwsgi/plugins/python311_plugin.so",
    "/usr/lib/python3/dist-packages/gunicorn",
    "/usr/lib/python3/dist-packages/pkg_resources",
    f"{FOLDER}/service.py:/app/service.py",
]
COMMANDS = {
    "gunicorn": "/usr/bin/python3 -m gunicorn --bind :8000 --workers 2 --max-requests 20 --worker-tmp-dir /dev/shm "
    "service:application",
    "uwsgi": "/usr/bin/uwsgi-core --plugin python311 --http-socket :8001 --master --processes 2 --max-requests 20 "
    "--min-worker-lifetime 0 --disable-logging --module service",
}


def test_gunicorn_and_uwsgi_show_their_workers_old_and_new(cluster, podprof, namespace, tmp_path):
    shutil.copytree(LIBRARY, tmp_path / "lib", symlinks=True, ignore=shutil.ignore_patterns("test", "config-*"))
    image = cluster.image("storefront:2.1.0", *FILES, f"{tmp_path}/lib:{LIBRARY}", env=["PYTHONPATH=/app"])
    containers = [container(name, image, *command.split()) for name, command in COMMANDS.items()]
    cluster.apply(namespace, deployment("storefront", *containers, annotations=ENABLED | SERVICES))
    [pod] = cluster.rolled_out(namespace, "storefront")

    def fetch(name):
        status, body = cluster.request(pod["status"]["podIP"], PORTS[name], "/")
        assert status == 200
        return int(body)

    def is_up():
        with contextlib.suppress(ConnectionRefusedError):
            return all(map(fetch, PORTS))

    cluster.wait(is_up, "the servers", namespace)
    served = {name: Counter() for name in PORTS}

    def shown(name, kind, callee):
        profiles = podprof.profiles(name, kind, namespace=namespace, language="python")
        return [pid for pid in served[name] if any(under(each, f"worker_{pid} > {callee}") for each in profiles)]

    def all_show():
        for name in PORTS:
            served[name].update(fetch(name) for _ in range(12))
        # There are two workers at a time, so a third is a new one.
        wanted = [("CPU", "price_cart", 3), ("WALL", "ask_database", 1), ("HEAP_ALLOC", "price_cart", 1)]
        return all(len(shown(name, kind, callee)) >= count for name in PORTS for kind, callee, count in wanted)

    cluster.wait(all_show, "the workers' handlers", namespace, timeout=300)
    for name in PORTS:
        podprof.await_profile(namespace, name, "HEAP", lambda profile: profile.total("<module>"))
        podprof.await_profile(namespace, name, "THREADS")
    status = podprof.status(pod)
    assert [(each["runtime"], each["problems"]) for each in status["containers"]] == [("python", [])] * 2, status
    assert restarts(cluster.pods(namespace, "storefront")[0]) == 0
