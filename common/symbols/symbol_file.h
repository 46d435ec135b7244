/* symbol_file.h: what opening files (symbols.c) and naming their addresses (look_up.c) share. */
#pragma once

#include <sys/queue.h>

#include "common/binary/go_table.h"
#include "common/symbols/source_lines.h"

/* What a problem costs. The worst one is reported, and after the last nothing more is read. */
enum loss { LOSS_NONE, LOSS_LINES, LOSS_SOME_NAMES, LOSS_ALL_NAMES };

struct symbols {
    size_t budget;
    unsigned time_factor;
    /* Naming's recent CPU time, and its waits for stalled readers, as of that moment. Time forgives both. */
    int64_t cpu_debt, stall_debt, debt_at;
    LIST_HEAD(, symbol_file) files;
};

struct symbol_file {
    LIST_ENTRY(symbol_file) link;
    struct symbols *owner;
    size_t users;
    struct elf_file elf;
    struct elf_file *debug, *shared_debug; /* or NULL */
    struct source_lines *lines;            /* or NULL */
    struct go_table go;
    bool looked_for_debug, verified_debug;
    bool skip_mini_debug, skip_demangling; /* each failed once */
    bool skip_go;                          /* it is not Go, or its table cannot be read */
    enum loss loss;
    char *path, *problem;
};

PRINTF_LIKE(3) void symbol_file_note(struct symbol_file *file, enum loss loss, const char *format, ...);
/* Stops using whichever of its files has been rewritten, or proves to be of another build. */
void symbol_file_check(struct symbol_file *file);
