/* go_names.h: names, files, lines and inlined frames from a Go program's own function table. */
#pragma once

#include "common/binary/go_table.h"
#include "common/buffer.h"
#include "common/symbols/search.h"
#include "common/symbols/symbol_frame.h"

/* Start from {.reader.file = FILE}. */
struct go_names {
    struct elf_reader reader;
    struct go_table table;
    struct buffer texts;
};

/* Finds the table if `known` has none yet, and keeps it there. False if there is none. */
bool go_names_begin(struct go_names *names, struct go_table *known);
/* The frames last until the next call. 0 if the address is not in Go code. */
size_t go_names_find(struct go_names *names, uint64_t address, struct symbol_frame frames[SYMBOL_MAX_FRAMES],
                     uint64_t *function_start);
void go_names_end(struct go_names *names);
