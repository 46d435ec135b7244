/* program.h: a Go executable, mapped for its function table. */
#pragma once

#include "common/binary/elf_headers.h"
#include "common/binary/go_table.h"

/* The table points back at it, so it must not be moved. */
struct go_program {
    const char *bytes;
    size_t size;
    struct elf_segments segments;
    struct go_table table;
};

/* Returns 0, ENOEXEC if it is not a Go program, or another errno. Keeps no descriptor. */
int go_program_open(struct go_program *program, const char *path);
void go_program_close(struct go_program *program);
bool go_program_is_at(const char *path);

/* Takes an offset from the table. "" if there is no name there. */
const char *go_program_name(const struct go_program *program, uint64_t name);
bool go_name_is_the_runtimes(const char *name);
/* These take the file's own addresses. The first gives NULL unless the file has all of the bytes. */
const void *go_program_bytes(const struct go_program *program, uint64_t address, size_t size);
bool go_program_is_data(const struct go_program *program, uint64_t address);
/* After reading much that will not be needed again. */
void go_program_drop_pages(const struct go_program *program);
