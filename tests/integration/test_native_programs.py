"""Real programs give the same results under all six types, and their profiles show their work."""

import os
import random
import signal
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from support import redis
from support.native import folder
from support.pprof import Profile
from support.profiling import ALL_TYPES, profile, read_profiles, run_command
from support.tools import PROGRAMS, ROOT, tool, wait_for

ENV = {"PATH": "/usr/bin:/usr/sbin", "GIT_AUTHOR_DATE": "1000000000 +0000", "GIT_COMMITTER_DATE": "1000000000 +0000"}


def both_ways(script, tmp_path, *arguments):
    """Runs a script plainly and profiled, each in a new folder, and compares all that they print."""
    plain, profiled = tmp_path / "plain", tmp_path / "profiled"
    plain.mkdir()
    profiled.mkdir()
    command = ["sh", "-ec", script, "sh", *arguments]
    expected = subprocess.run(command, cwd=plain, env=ENV, check=True, capture_output=True, text=True)
    run = profile(*command, cwd=profiled, env=ENV)
    apps_errors = [line for line in run.stderr.splitlines() if not line.startswith("podprof: ")]
    assert (run.stdout, apps_errors) == (expected.stdout, expected.stderr.splitlines())
    assert expected.stdout and sorted(run.files) == sorted(ALL_TYPES)
    assert run["cpu"].share("[truncated]") < 3, run["cpu"]
    return run


def share_where(profile, part):
    inside = [sample for sample in profile.samples if any(part in name for name in sample.names)]
    return 100 * sum(sample.values[-1] for sample in inside) / profile.total()


def test_git(tmp_path):
    tool("git")
    script = """
        git init -q -b main . && git config user.name test && git config user.email test@example.invalid
        for turn in 1 2 3 4 5 6; do seq $turn 300000 > numbers; git add numbers; git commit -qm "turn $turn"; done
        git gc -q && git fsck && git log --stat"""
    assert share_where(both_ways(script, tmp_path)["cpu"], "deflate") > 5


def test_sqlite(tmp_path):
    query = """create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 400000)
        select i, hex(i * 7919 % 1009) as h from n; create index by_h on t(h); select h, sum(i) from t group by h"""
    run = both_ways(f'{tool("sqlite3")} data "$1" | md5sum', tmp_path, query)
    assert share_where(run["cpu"], "sqlite3_step") > 80
    assert share_where(run["alloc"], "sqlite3_step") > 80


def test_xz_with_threads_that_block_every_signal(tmp_path):
    (tmp_path / "text").write_text(" ".join(map(str, random.Random(1).choices(range(9999), k=400_000))))
    run = both_ways(f"{tool('xz')} -T3 -3 --block-size=500000 < ../text | md5sum", tmp_path)
    assert share_where(run["cpu"], "liblzma") > 90
    assert share_where(run["wall"], "pthread_cond") > 5


def test_parallel_make_with_gcc(tmp_path):
    (tmp_path / "Makefile").write_text(
        "all: table.o json.o options.o buffer.o\n%.o: $(SOURCE)/common/%.c\n"
        "\tgcc -O2 -D_GNU_SOURCE -DPODPROF_VERSION='\"1\"' -I$(SOURCE) -c $<\n"
    )
    cpu = both_ways('make -s -j4 -f ../Makefile SOURCE="$1"; md5sum *.o', tmp_path, ROOT)["cpu"]
    assert share_where(cpu, "toplev::main") > 70


def test_rust(tmp_path):
    orders = folder() / "orders"
    subprocess.run([tool("rustc"), "-O", "-o", orders, PROGRAMS / "native" / "orders.rs"], check=True)
    run = both_ways(str(orders), tmp_path)
    assert run["cpu"].share("orders::checksum") > 50
    assert run["heap"].total("orders::remember") == 32 << 20
    assert run["contention"].share("orders::update") > 95, "the idle channel is no contention"


def serving(tmp_path, *command):
    return subprocess.Popen(run_command(tmp_path / "out", *command), env=ENV)


def profiles_after(server, tmp_path):
    server.terminate()
    assert server.wait(60) == 0
    return {kind: Profile(data) for kind, data in read_profiles(tmp_path / "out").items()}


def test_redis_under_load_with_a_background_save(tmp_path):
    server = serving(tmp_path, *redis.server_command(tmp_path))
    try:
        redis.ask(tmp_path, "ping")
        load = redis.load_command(tmp_path, "-t", "lpush", "-n", 200_000, "-d", 400, "-P", 10)
        subprocess.run(load, check=True, stdout=subprocess.DEVNULL)
        redis.ask(tmp_path, "bgsave")
        wait_for(lambda: "rdb_bgsave_in_progress:0" in redis.ask(tmp_path, "info"), "the save")
        assert "rdb_last_bgsave_status:ok" in redis.ask(tmp_path, "info")
        assert redis.ask(tmp_path, "llen", "mylist") == "200000"
        used = int(redis.ask(tmp_path, "memory", "usage", "mylist", "samples", 0))
    finally:
        profiles = profiles_after(server, tmp_path)
    assert profiles["cpu"].share("aeMain") > 80 and profiles["cpu"].total("rdbSaveBackground") > 0
    assert profiles["cpu"].share("[truncated]") < 1
    assert profiles["heap"].total("processCommand") == pytest.approx(used, rel=0.35), "160 samples"
    assert profiles["threads"].total("bioProcessBackgroundJobs") == 3


NGINX = """daemon off; worker_processes 2; pid {0}/pid; error_log {0}/errors; events {{}}
http {{ access_log off; gzip on; gzip_comp_level 9; gzip_types *;
  client_body_temp_path {0}; proxy_temp_path {0}; fastcgi_temp_path {0}; uwsgi_temp_path {0}; scgi_temp_path {0};
  server {{ listen unix:{0}/socket; root /usr/share/common-licenses; }} }}"""


def fetch(path):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(path))
        connection.sendall(b"GET /GPL-3 HTTP/1.1\r\nHost: a\r\nAccept-Encoding: gzip\r\nConnection: close\r\n\r\n")
        return connection.makefile("rb").read().split(b"\r\n")[0]


def test_nginx_under_load_with_reloads(tmp_path):
    """Started by root, its workers change user."""
    (tmp_path / "work").mkdir()
    (tmp_path / "conf").write_text(NGINX.format(tmp_path / "work"))
    address, replies = tmp_path / "work" / "socket", []
    server = serving(tmp_path, tool("nginx"), "-c", tmp_path / "conf", "-e", tmp_path / "errors")
    try:
        master = int(wait_for(lambda: address.exists() and Path(tmp_path / "work" / "pid").read_text(), "nginx"))
        client = threading.Thread(target=lambda: replies.extend(fetch(address) for _ in range(600)))
        client.start()
        for count in (100, 250, 400):
            wait_for(lambda count=count: len(replies) >= count, "replies", interval=0.005)
            os.kill(master, signal.SIGHUP)
        client.join()
    finally:
        profiles = profiles_after(server, tmp_path)
    assert replies == [b"HTTP/1.1 200 OK"] * 600
    assert profiles["cpu"].share("deflate", "ngx_spawn_process") > 60
    assert profiles["alloc"].share("ngx_spawn_process") > 90
    assert profiles["wall"].total("epoll_wait", "ngx_spawn_process") > 0
