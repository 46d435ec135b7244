/* program.h: a Go executable, mapped for its function table. */
#pragma once

#include "common/binary/go_table.h"

/* The table points back at it, so it must not be moved. */
struct go_program {
    const char *bytes;
    size_t size;
    struct go_table table;
};

/* Returns 0, ENOEXEC if it is not a Go program, or another errno. Keeps no descriptor. */
int go_program_open(struct go_program *program, const char *path);
void go_program_close(struct go_program *program);
bool go_program_is_at(const char *path);
bool go_program_function_is(const struct go_program *program, const struct go_function *function, const char *name);
