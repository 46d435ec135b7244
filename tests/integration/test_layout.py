"""hack/check-includes finds each kind of fault in a small tree, and passes the same tree without it."""

import subprocess

import pytest

from support.tools import ROOT


def includes(*headers):
    return "".join(f'#include "{header}"\n' for header in headers)


SOUND = {
    "agent/arch/x86_64/registers.h": "#define PC context->uc_mcontext.gregs[REG_RIP]\n",
    "agent/core/thread.h": "",
    "agent/core/signals.h": includes("agent/core/thread.h"),
    "agent/samplers/cpu.h": includes("agent/core/signals.h"),
    "agent/samplers/heap/table.h": "",
    "agent/samplers/heap/heap.h": includes("agent/samplers/heap/table.h"),
    "agent/hooks/hook.h": includes("agent/samplers/cpu.h") + "#define EXPORT(name) __asm__(#name)\n",
}


def check(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    result = subprocess.run([ROOT / "hack" / "check-includes", root], capture_output=True, text=True)
    return result.returncode, result.stderr.splitlines()


def test_sound_tree_passes(tmp_path):
    assert check(tmp_path, SOUND) == (0, [])


@pytest.mark.parametrize(
    "path, text, fault",
    [
        ("agent/core/start.c", includes("agent/samplers/cpu.h"), "includes agent/samplers/cpu.h"),
        ("agent/core/start.c", includes("agent/hooks/hook.h"), "includes agent/hooks/hook.h"),
        ("agent/core/start.c", includes("agent/runtimes/java/java.h"), "includes agent/runtimes/java/java.h"),
        ("agent/samplers/cpu.c", includes("agent/samplers/heap/heap.h"), "includes agent/samplers/heap/heap.h"),
        ("agent/runtimes/node/node.c", includes("agent/runtimes/java/java.h"), "includes agent/runtimes/java/java.h"),
        ("agent/launcher/main.c", includes("agent/core/thread.h"), "includes agent/core/thread.h"),
        ("agent/core/thread.c", includes("agent/core/signals.h"), "include circle: agent/core/"),
        ("agent/samplers/cpu.c", "long pc = registers[REG_RIP];", "REG_RIP belongs under agent/arch/"),
        ("agent/samplers/cpu.c", "long pc = context->uc_mcontext.pc;", "uc_mcontext.pc belongs under agent/arch/"),
        ("agent/core/lock.c", '__asm__ volatile("pause");', "belongs under agent/arch/"),
        ("agent/core/clock.c", "#ifdef __aarch64__", "__aarch64__ belongs under agent/arch/"),
        ("agent/core/link.c", "#include <libelf.h>", "may use libc alone"),
        ("agent/loose.c", "", "belongs in one of the folders"),
    ],
)
def test_fault_is_named(path, text, fault, tmp_path):
    status, lines = check(tmp_path, SOUND | {path: text})
    assert (status, len(lines)) == (1, 1)
    assert fault in lines[0]
