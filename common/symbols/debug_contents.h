/* debug_contents.h: whether a file can name a stripped program's frames, and which program's. */
#pragma once

#include "common/symbols/elf_file.h"

struct debug_contents {
    char build_id[2 * ELF_MAX_BUILD_ID + 1];
    bool has_lines;          /* DWARF, and not only a symbol table */
    uint64_t inflated_bytes; /* of the DWARF, if it is compressed */
};

/* Borrows `fd`, and reads only the headers. A file that is of no use fails with EINVAL, the cause and the cure. */
MUST_USE bool debug_contents_read(int fd, struct debug_contents *out, struct error *err);
