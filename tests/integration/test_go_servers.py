"""Go servers that we did not write, under the launcher, beside what their own pprof pages say."""

import contextlib
import http.client
import json
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx

from support.go import App, Session, cpu_seconds, free_port
from support.go_servers import Etcd, amounts, assert_same_ten_largest, exchange, own_mebibytes
from support.native import launcher, to_files, whole_run
from support.network import no_route_out
from support.pprof import Profile
from support.profiling import ALL_TYPES
from support.tools import tool, wait_for

ALLOC_SPACE = 1
TOKEN = {"Authorization": "Bearer secret", "Content-Type": "application/json"}


def own_profiles(connection, headers=()):
    """Its goroutines, and then its heap."""
    pages = ("goroutine", "heap?gc=1")
    return [exchange(connection, "GET", f"/debug/pprof/{page}", headers=headers) for page in pages]


def load_for(etcd, process, seconds):
    until = cpu_seconds(process.pid) + seconds
    with ThreadPoolExecutor() as pool:
        for load in [pool.submit(etcd.load, lambda: cpu_seconds(process.pid) < until) for _ in range(3)]:
            load.result()


def assert_agrees(out, heap, goroutines):
    """Takes the folder of a whole run, and the server's own profiles from its end."""
    ours = {kind: Profile(out / f"{kind}.pb.gz") for kind in ("heap", "alloc", "threads")}
    totals = {"heap": heap.total(), "alloc": heap.total(column=ALLOC_SPACE), "threads": goroutines.total()}
    print({kind: (profile.total(), totals[kind]) for kind, profile in ours.items()})
    assert {kind: profile.total() for kind, profile in ours.items()} == approx(totals, rel=0.05)
    assert_same_ten_largest(amounts(ours["heap"]), amounts(heap))
    assert_same_ten_largest(amounts(ours["alloc"]), amounts(heap, ALLOC_SPACE))
    assert_same_ten_largest(amounts(ours["threads"], with_callers=True), amounts(goroutines, with_callers=True))


def test_etcd_under_load_agrees_with_its_own_heap_alloc_and_goroutines(tmp_path):
    etcd, out = Etcd(tmp_path), tmp_path / "out"
    with no_route_out(), whole_run(out) as sidecar, App(launcher(sidecar), *etcd.command, env={}) as process:
        etcd.fill(size=2000)
        with contextlib.ExitStack() as stack:
            clients = [stack.enter_context(etcd.connect()) for _ in range(100)]
            for client in clients:
                etcd.ask(client, "range", key="key1")
            load_for(etcd, process, 4)
            goroutines, heap = own_profiles(clients[0])
            sidecar.stop()
    assert_agrees(out, Profile(heap), Profile(goroutines))


@pytest.mark.matrix
def test_etcd_under_load_has_a_like_cpu_profile_both_ways(tmp_path):
    etcd = Etcd(tmp_path)
    with no_route_out(), Session(tmp_path / "launcher") as session, session.launch(*etcd.command, env={}) as process:
        etcd.fill()
        with Session(tmp_path / "port", "--pprof-port", etcd.port, "--types", "cpu") as through_port:
            load_for(etcd, process, 12)
            theirs = through_port.finish()
        ours = session.finish()

    hottest = [dict(profile.leaves().most_common(10)) for profile in (ours, theirs)]
    shares = {name: [100 * p.leaves()[name] / p.total() for p in (ours, theirs)] for name in hottest[0] | hottest[1]}
    print("\n".join(f"{launched:5.1f} {own:5.1f} {name}" for name, (launched, own) in shares.items()))
    assert len(hottest[0].keys() & dict(theirs.leaves().most_common(20))) >= 6
    assert all(abs(launched - own) < 6 for launched, own in shares.values())
    assert ours.share("[truncated]") < 5, ours
    print(len(hottest[0].keys() & hottest[1]), "of the ten hottest are the same")


class ApiServer(contextlib.ExitStack):
    """kube-apiserver under the launcher, with an etcd of its own."""

    def __init__(self, sidecar, folder):
        super().__init__()
        etcd, self.port, self.log = Etcd(folder), free_port(), folder / "api.log"
        self.enter_context(App(*etcd.command, env={}))
        subprocess.run([tool("openssl"), "genrsa", "-out", folder / "key"], check=True, capture_output=True)
        (folder / "tokens").write_text("secret,admin,1,system:masters\n")
        options = [f"--etcd-servers={etcd.url}", f"--secure-port={self.port}", f"--cert-dir={folder}"]
        options += ["--bind-address=127.0.0.1", "--advertise-address=192.0.2.1", "--endpoint-reconciler-type=none"]
        options += [f"--token-auth-file={folder}/tokens", "--service-account-issuer=https://test.invalid"]
        options += [f"--service-account-key-file={folder}/key", f"--service-account-signing-key-file={folder}/key"]
        server = [launcher(sidecar), tool("kube-apiserver", "kubernetes"), *options]
        self.process = self.enter_context(App("sh", "-c", 'exec "$@" 2>"$0"', self.log, *server))
        wait_for(self._is_ready, "the API server", timeout=180)

    def connect(self):
        anyone = ssl._create_unverified_context()  # its certificate is of its own making
        return contextlib.closing(http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60, context=anyone))

    def _is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(OSError, AssertionError), self.connect() as connection:
            return exchange(connection, "GET", "/readyz", headers=TOKEN)

    def load(self, client, seconds):
        """Returns how many objects it has made, read back and deleted."""
        maps, until, made = "/api/v1/namespaces/kube-system/configmaps", time.monotonic() + seconds, 0
        with self.connect() as connection:
            while time.monotonic() < until:
                name, data = f"{client}-{made}", {"text": str(made) * 200}
                exchange(connection, "POST", maps, json.dumps({"metadata": {"name": name}, "data": data}), TOKEN)
                listed = json.loads(exchange(connection, "GET", maps, headers=TOKEN))["items"]
                assert [item["data"] for item in listed if item["metadata"]["name"] == name] == [data]
                exchange(connection, "DELETE", f"{maps}/{name}", headers=TOKEN)
                made += 1
                time.sleep(0.1)
        return made

    def load_for(self, seconds):
        with ThreadPoolExecutor() as pool:
            return sum(pool.map(lambda client: self.load(client, seconds), "abc"))


@pytest.mark.matrix
def test_kube_apiserver_agrees_with_its_own_heap_alloc_and_goroutines(tmp_path):
    out = tmp_path / "out"
    with no_route_out(), whole_run(out, memoryLimit=256 << 20) as sidecar, ApiServer(sidecar, tmp_path) as server:
        server.load_for(20)
        with server.connect() as connection:
            goroutines, heap = own_profiles(connection, TOKEN)
            sidecar.stop()
    assert_agrees(out, Profile(heap), Profile(goroutines))


@pytest.mark.soak
def test_kube_apiserver_runs_for_half_an_hour_with_all_six_types(tmp_path, figure):
    out, back_to_back = tmp_path / "out", {"kind": "local", "intervalSeconds": 10, "windowSeconds": 10}
    with no_route_out(), to_files(out, schedule=back_to_back) as sidecar, ApiServer(sidecar, tmp_path) as server:
        made, helper = server.load_for(30 * 60), server.process.helper
        memory, share = own_mebibytes(helper), 100 * cpu_seconds(helper) / cpu_seconds(server.process.pid)
        status = sidecar.status()["containers"][0]
        server.process.terminate()
        assert server.process.wait(120) == 0
        sidecar.stop()
    figure(f"kube-apiserver: {made} objects; its helper took {memory:.1f} MiB and {share:.1f}% of its CPU time")
    assert (status["types"], status["problems"]) == (ALL_TYPES, []) and memory < 8
    for kind in ALL_TYPES:
        profiles = [Profile(path) for path in out.rglob(f"*{kind}*.pb.gz")]
        unknown = sum(each.total(marker) for each in profiles for marker in ("[lost]", "[unknown code]"))
        assert len(profiles) >= 170 and unknown <= 0.01 * sum(each.total() for each in profiles), kind
