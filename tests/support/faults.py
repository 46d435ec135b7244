"""Plants faults in a container's copy of the agent, as a bug of ours would be there."""

import platform
import struct
from pathlib import Path

from support.symbols import functions_of

# The function to spoil, for each place that the fuse can name.
PLACES = {"start": "modules_start", "handler": "stack_capture", "hook": "malloc"}
ILLEGAL_INSTRUCTION = {"x86_64": b"\x0f\x0b", "aarch64": bytes(4)}
# mov 0x10, %eax; and mov x0, #0x10 with ldr x0, [x0]
BAD_LOAD = {"x86_64": b"\x8b\x04\x25\x10\0\0\0", "aarch64": struct.pack("<II", 0xD2800200, 0xF9400000)}


def plant(folder, function, code=ILLEGAL_INSTRUCTION):
    """Overwrites the start of a function, in that folder's agent only. Returns its offset, as `status` writes it."""
    agent, draft = Path(folder, "libpodprof.so"), Path(folder, "planted.so")
    offset, instructions = functions_of(agent)[function].start, code[platform.machine()]
    content = bytearray(agent.read_bytes())
    content[offset : offset + len(instructions)] = instructions  # the agent's code is loaded from the file's start
    draft.write_bytes(content)
    draft.chmod(0o555)
    draft.replace(agent)
    return hex(offset)
