"""What the kernel has in force for a process."""

from pathlib import Path

ROOT_CGROUP = Path("/sys/fs/cgroup")


def apparmor_label(pid="self"):
    return Path(f"/proc/{pid}/attr/apparmor/current").read_text().strip()


def cgroup_of(pid="self"):
    """The folder of its cgroup. Fails unless v2 is the only hierarchy that it is in."""
    (line,) = Path(f"/proc/{pid}/cgroup").read_text().splitlines()
    return ROOT_CGROUP / line.removeprefix("0::/")


def memory_events(cgroup):
    return {name: int(count) for name, count in map(str.split, (cgroup / "memory.events").read_text().splitlines())}


def memory_use(cgroup):
    """The bytes that the kernel cannot take back from it."""
    counts = {name: int(count) for name, count in map(str.split, (cgroup / "memory.stat").read_text().splitlines())}
    return counts["anon"] + counts["shmem"] + counts["kernel"] - counts["slab_reclaimable"]


def in_cgroup(cgroup):
    """The words that start a command there."""
    return ["sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', cgroup]


def yama_wants_a_named_tracer():
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    return scope.exists() and scope.read_text() == "1\n"
