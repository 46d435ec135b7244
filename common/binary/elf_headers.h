/* elf_headers.h: the parts of a 64-bit ELF file that the loader sees, and that stripping therefore keeps. */
#pragma once

#include <elf.h>

#include "common/binary/source.h"

enum { ELF_MAX_PROGRAM_HEADERS = 32 };

struct elf_segments {
    size_t count;
    Elf64_Phdr all[ELF_MAX_PROGRAM_HEADERS];
};

/* False if it is not a 64-bit ELF file. Headers past the limit are left out. */
bool elf_segments_read(const struct binary_source *file, struct elf_segments *segments);

static inline bool elf_segment_is_data(const Elf64_Phdr *segment) {
    return segment->p_type == PT_LOAD && segment->p_flags & PF_W;
}

/* Bytes of a source. */
struct elf_range {
    uint64_t start, size;
};

/* Looks among `notes` for one of this type, whose owner's name, with its padding, is these four bytes. */
bool elf_note_find(const struct binary_source *source, struct elf_range notes, const char owner[4], uint32_t type,
                   struct elf_range *content);
