"""What the collector has acknowledged, it keeps: through crashes, a full disk, backups and upgrades."""

import base64
import contextlib
import gzip
import http.client
import itertools
import os
import random
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.collector import Collector, bulky, make_profile
from support.pprof import Profile
from support.released import KEEP_FOR_EVER, RELEASES, stacks_of
from support.tools import BIN, PROGRAMS, tool, wait_for


def stored(collector, **filters):
    return [base64.b64decode(profile["profileBytes"]) for profile in collector.profiles(**filters)]


def run(*arguments, **options):
    return subprocess.run([BIN / "podprof-collector", *arguments], capture_output=True, timeout=120, **options)


def sql(folder, statements):
    with contextlib.closing(sqlite3.connect(folder / "podprof.db")) as db:
        db.executescript(statements)


@contextlib.contextmanager
def uploading(collector, clients):
    """Each client retries a profile until it is acknowledged. Yields the acknowledged ones, and those in doubt."""
    acknowledged, unanswered, done, numbers = [], [], threading.Event(), itertools.count(1)

    def upload():
        while not done.is_set():
            profile = make_profile({"main": next(numbers)}, comment=os.urandom(3000).hex())
            while True:
                try:
                    collector.add(profile)
                    break
                except ConnectionRefusedError:
                    time.sleep(0.01)
                except (OSError, http.client.HTTPException):
                    unanswered.append(profile)
                assert not done.is_set() or collector.process.poll() is None
            acknowledged.append(profile)

    with ThreadPoolExecutor(clients) as threads:
        running = [threads.submit(upload) for _ in range(clients)]
        try:
            yield acknowledged, unanswered
        finally:
            done.set()
        for client in running:
            client.result()


def await_more(items, count):
    wanted = len(items) + count
    wait_for(lambda: len(items) >= wanted, "more uploads", interval=0.001)


def test_a_hundred_kills_during_uploads_lose_nothing_and_double_nothing(tmp_path):
    with Collector(tmp_path) as collector:
        with uploading(collector, 4) as (acknowledged, unanswered):
            for kills in itertools.count(1):
                await_more(acknowledged, random.randint(1, 8))
                collector.kill()
                collector.start()
                if kills >= 100 and len(unanswered) >= 100:
                    break
                assert kills < 1000, "the kills do not fall during uploads"
        assert sorted(stored(collector)) == sorted(acknowledged)


def test_the_log_is_synced_before_an_upload_is_acknowledged(tmp_path):
    """A killed process loses nothing that it has written, so only this shows what a power cut would leave."""
    trace = tmp_path / "trace"
    strace = [tool("strace"), "-D", "-f", "-y", "-o", trace, "-e", "trace=pwrite64,fsync,fdatasync,writev"]
    with Collector(tmp_path, wrapper=strace) as collector:
        collector.add(bulky(8))
        wait_for(lambda: "200 OK" in trace.read_text(), "the trace")
    on_the_log = [line for line in trace.read_text().partition("200 OK")[0].splitlines() if "podprof.db-wal" in line]
    assert "sync(" in on_the_log[-1] and "pwrite64(" in on_the_log[-2]


@pytest.fixture
def small_disk(tmp_path):
    """A folder on a file system of 24 MiB. Yields its path from here, and a wrapper that lets a collector see it."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("a file system of the test's own takes root")
    folder = tmp_path / "data"
    folder.mkdir()
    hold = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=24m tmpfs "$0" && echo && exec cat', folder]
    with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield Path(f"/proc/{holder.pid}/root{folder}"), ["nsenter", "--mount", f"--target={holder.pid}"]


def is_disk_full(reply):
    return reply.status != 200 and reply.error == (429, "RESOURCE_EXHAUSTED") and "disk is full" in reply.message


def test_a_disk_that_something_else_fills_loses_nothing(tmp_path, small_disk):
    folder, wrapper = small_disk
    with Collector(tmp_path, wrapper=wrapper) as collector:
        collector.add(first := bulky(40))
        with pytest.raises(OSError, match="No space"):
            (folder / "ballast").write_bytes(bytes(24 << 20))
        assert is_disk_full(collector.upload(second := bulky(40))) and is_disk_full(collector.create(version="new"))
        assert collector.metric('store_failing{cause="disk-full"}') == 1
        collector.kill()
        assert stored(collector.start()) == [first]
        assert is_disk_full(collector.upload(second))
        (folder / "ballast").unlink()
        collector.add(second)
        assert collector.metric('store_failing{cause="disk-full"}') == 0
        assert stored(collector) == [first, second]


def test_a_store_that_fills_its_disk_is_cured_as_the_error_says(tmp_path, small_disk):
    with Collector(tmp_path, wrapper=small_disk[1]) as collector:
        kept = []
        while (reply := collector.upload(profile := bulky(200))).status == 200:
            kept.append(profile)
        assert is_disk_full(reply) and len(kept) > 10 and stored(collector) == kept
    with Collector(tmp_path, "--max-size-mb", 2, wrapper=small_disk[1]) as collector:
        wait_for(lambda: collector.upload(profile).status == 200, "room to be made")


def test_the_size_cap_takes_the_oldest_and_a_lower_cap_shrinks_the_file(tmp_path):
    profiles = [bulky(100) for _ in range(60)]
    with Collector(tmp_path, "--max-size-mb", 4) as collector:
        for profile in profiles:
            collector.add(profile)
        left = stored(collector)
        assert 30 < len(left) < 45 and left == profiles[-len(left) :]
        assert collector.metric('profiles_total{event="evicted"}') == 60 - len(left)
    with Collector(tmp_path, "--max-size-mb", 1) as collector:
        wait_for(lambda: 0 < len(stored(collector)) <= 10, "the lower cap to apply")
    assert (collector.data / "podprof.db").stat().st_size <= 1 << 20


def test_a_namespace_that_overflows_the_cap_pushes_out_only_its_own_until_shares_are_equal(tmp_path):
    def held(namespace):
        return stored(collector, namespace=namespace)

    quiet, loud = [bulky(50) for _ in range(4)], [bulky(50) for _ in range(60)]
    with Collector(tmp_path, "--max-size-mb", 2) as collector:
        for profile in quiet:
            collector.add(profile, namespace="quiet")
        for profile in loud:
            collector.add(profile, namespace="loud")
        assert held("quiet") == quiet and 25 < len(held("loud")) < 40 and held("loud") == loud[-len(held("loud")) :]
        for profile in loud:
            collector.add(profile, namespace="late")
        assert held("quiet") == quiet and abs(len(held("loud")) - len(held("late"))) <= 1


def test_profiles_expire(tmp_path):
    young, old = (make_profile({"main": 1}, taken=time.time() - days * 86400) for days in (6, 8))
    with Collector(tmp_path) as collector:
        collector.add(old)
        collector.add(young)
    with Collector(tmp_path, "--retention-days", 7) as collector:
        wait_for(lambda: stored(collector) == [young], "the old profile to go")


def test_a_backup_made_during_uploads_restores_into_a_running_collector(tmp_path):
    with Collector(tmp_path / "first") as first, uploading(first, 2) as (acknowledged, _):
        await_more(acknowledged, 100)
        before = set(acknowledged)
        command = [BIN / "podprof-collector", "--data", first.data, "--backup", "-"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as slow:
            backup = slow.stdout.read(4096)
            await_more(acknowledged, 150)  # enough for SQLite to want a checkpoint in the middle of the copy
            backup += slow.stdout.read()
        assert slow.returncode == 0
    with Collector(tmp_path / "second") as second:
        second.add(own := bulky(1))
        for broken in (b"", b"not a database" * 100, backup[: len(backup) // 2]):
            done = run("--data", second.data, "--restore", "-", input=broken)
            assert done.returncode == 2 and b"not usable" in done.stderr and stored(second) == [own]
        assert run("--data", second.data, "--restore", "-", input=backup).returncode == 0
        assert before <= set(stored(second)) < set(acknowledged)
        second.add(own)
        assert sorted(path.name for path in second.data.iterdir() if "podprof.db" not in path.name) == []


def test_a_backup_that_lacks_part_of_its_last_page_is_refused(tmp_path):
    with Collector(tmp_path) as collector:
        collector.add(profile := bulky(40))
        backup = run("--data", collector.data, "--backup", "-").stdout
        for missing in (1, 1000, 4000):
            done = run("--data", collector.data, "--restore", "-", input=backup[:-missing])
            assert done.returncode == 2 and b"cut short" in done.stderr and stored(collector) == [profile]


def test_a_backup_overwrites_nothing_and_invents_no_store(tmp_path):
    with Collector(tmp_path) as collector:
        assert run("--data", collector.data, "--backup", tmp_path / "copy").returncode == 0
        assert b"File exists" in run("--data", collector.data, "--backup", tmp_path / "copy").stderr
    assert run("--data", tmp_path / "mistyped", "--backup", "-").returncode == 2


def test_a_store_of_the_first_schema_still_opens(tmp_path):
    collector = Collector(tmp_path, "--retention-days", 36500)
    sql(collector.data, (PROGRAMS / "collector" / "schema-1.sql").read_text())
    with collector:
        collector.add(make_profile({"main;work": 2}), namespace="a", version="1.0")
        assert Profile(collector.get("/api/profile", namespace="a", service="shop", type="cpu").body).total() == 7
    with contextlib.closing(sqlite3.connect(collector.data / "podprof.db")) as db:
        [(owner, size)] = db.execute("SELECT owner, size FROM holdings")
        assert (owner, size) == ("a", *db.execute("SELECT sum(size) FROM profiles WHERE size > 100").fetchone())


def released_store(path, count, kibibytes=0):
    """Makes a store of schema 2, with that many more profiles of the service `old`. Returns their stacks."""
    path.write_bytes(gzip.decompress((RELEASES / "dee8db2" / "podprof.db.gz").read_bytes()))
    now = time.time_ns()
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("INSERT INTO deployments VALUES (99, 'k', 'podprof', 'old', '{}', '', '', '', ?, ?)", (now, now))
        for number in range(1, count + 1):
            body = bulky(kibibytes, {f"main;f{number % 7}": number})
            row = (f"old{number}", now - number * 60 * 10**9, number, os.urandom(16), len(body) + 300)
            columns = "name, start, total, digest, size, deployment, type, duration, labels, pod, min_age, max_age"
            db.execute(f"INSERT INTO profiles ({columns}) VALUES (?, ?, ?, ?, ?, 99, 1, 1e10, '{{}}', '', -1, -1)", row)
            db.execute("INSERT INTO bodies VALUES (last_insert_rowid(), ?)", (body,))
    return sorted(f"main;f{rest} {sum(range(rest, count + 1, 7))}" for rest in range(7))


def old_stacks(collector):
    return stacks_of(collector.get("/api/tree", service="old", type="cpu").json)


def await_migration(collector):
    wait_for(lambda: "migrating: done" in collector.log.read_text(), "the migration to end", timeout=120)
    assert collector.metric("unmigrated_profiles") == 0


def test_a_migration_that_is_killed_again_and_again_serves_meanwhile_and_counts_each_profile_once(tmp_path):
    collector = Collector(tmp_path, *KEEP_FOR_EVER)
    stacks = released_store(collector.data / "podprof.db", 20000)
    with collector:
        for _ in range(5):
            wait_for(lambda: "still to be summed" in collector.log.read_text(), "progress in the log", interval=0.001)
            time.sleep(random.uniform(0, 0.15))
            collector.kill()
            with contextlib.closing(sqlite3.connect(collector.data / "podprof.db")) as db:
                assert db.execute("SELECT 1 FROM unsummed").fetchone(), "the kill came too late to show anything"
            collector.start()
        assert collector.get("/readyz").status == 200 and old_stacks(collector) == stacks
        await_migration(collector)
        assert old_stacks(collector) == stacks and len(stored(collector, service="old")) == 20000
        assert (
            sum(point["profiles"] for point in collector.get("/api/timeline", service="old", type="cpu").json["points"])
            == 20000
        )


def test_a_migration_waits_for_room_on_a_nearly_full_disk(tmp_path, small_disk):
    folder, wrapper = small_disk
    stacks = released_store(tmp_path / "released.db", 300)
    (folder / "podprof.db").write_bytes((tmp_path / "released.db").read_bytes())
    (folder / "ballast").write_bytes(bytes(22 << 20))
    with Collector(tmp_path, *KEEP_FOR_EVER, wrapper=wrapper) as collector:
        wait_for(lambda: "disk is full" in collector.log.read_text(), "the cause in the log")
        assert old_stacks(collector) == stacks and collector.metric("unmigrated_profiles") > 300
        collector.kill()
        (folder / "ballast").unlink()
        await_migration(collector.start())
        assert old_stacks(collector) == stacks


def test_a_released_store_at_its_cap_loses_no_amount(tmp_path):
    collector = Collector(tmp_path, *KEEP_FOR_EVER, "--max-size-mb", 2)
    stacks = released_store(collector.data / "podprof.db", 400, kibibytes=10)
    with collector:
        wait_for(lambda: 0 < collector.metric("store_bytes") <= 2 << 20, "the cap to apply")
        wait_for(lambda: len(stored(collector, service="old")) < 200, "the eviction to be committed")
        assert old_stacks(collector) == stacks


@pytest.mark.parametrize(
    "change, cause",
    [("PRAGMA user_version = 99", b"run a newer podprof"), ("PRAGMA application_id = 7", b"not a podprof store")],
)
def test_a_newer_or_foreign_store_is_refused_untouched(tmp_path, change, cause):
    with Collector(tmp_path) as collector:
        collector.add(bulky(1))
    sql(collector.data, change)
    before = (collector.data / "podprof.db").read_bytes()
    done = run("--listen", "127.0.0.1:0", "--data", collector.data)
    assert done.returncode == 2 and cause in done.stderr
    assert (collector.data / "podprof.db").read_bytes() == before


def test_a_profile_damaged_on_disk_is_counted_and_spoils_no_query(tmp_path):
    with Collector(tmp_path) as collector:
        collector.add(make_profile({"main": 1}))
        collector.add(make_profile({"main": 20}))
        sql(collector.data, "UPDATE stacks SET bytes = x'1f8b00'")
        assert collector.get("/api/tree", service="shop", type="cpu").json["nodes"][-1] == 21
        sql(collector.data, "UPDATE bodies SET bytes = x'1f8b00' WHERE profile = 1")
        tree = collector.get("/api/tree", service="shop", type="cpu").json
        assert (tree["profiles"], tree["skipped"], tree["nodes"][-1]) == (1, 1, 20)
