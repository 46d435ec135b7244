/* debug_files.h: finds what stripping moved out of a file. */
#pragma once

#include "common/buffer.h"
#include "common/symbols/elf_file.h"

/* Looks where gdb does, by build id and then by .gnu_debuglink. Sets `*mismatch` if it passed over a debug file
 * of another build. */
bool debug_file_find(const struct elf_file *file, int root_fd, const char *path, struct elf_file *debug,
                     bool *mismatch);
/* The file of DWARF that dwz shares between several debug files. */
bool debug_file_find_shared(const struct elf_file *debug, int root_fd, struct elf_file *shared);
/* A debug file with no build id is told from another build's by a checksum, which reads all of it. */
bool debug_file_verify(const struct elf_file *file, const struct elf_file *debug);
/* Unpacks MiniDebugInfo, an ELF file with only symbols. Uses at most `budget` bytes; EFBIG if it needs more. */
MUST_USE bool debug_file_unpack_mini(const struct elf_file *file, size_t budget, struct buffer *out, struct error *err);
