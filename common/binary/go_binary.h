/* go_binary.h: tells Go programs from others, by the marks that Go's linker leaves. Needs no symbols and no section
 * headers. */
#pragma once

#include "common/binary/elf_headers.h"

bool go_binary_is_file(const struct binary_source *file);

/* These two run at every start of a program, so they read no further than the start of each segment. That misses a
 * program that has an empty build id and that a C linker linked. The second is for one in this process, as
 * dl_iterate_phdr describes it. */
bool go_binary_is_marked(const struct binary_source *file, const struct elf_segments *segments);
bool go_binary_is_loaded(uintptr_t bias, const Elf64_Phdr *segments, size_t count);
