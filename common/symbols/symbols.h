/* symbols.h: gives names to addresses in ELF files. The files come from app containers, so none is trusted, and
 * what is kept in memory stays within a budget. Addresses are the file's own virtual addresses. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/error.h"
#include "common/symbols/beneath.h"
#include "common/symbols/symbol_frame.h"

struct symbols;
struct symbol_file;

/* Frames run from the innermost inlined one outwards, and last for the call. With no symbol, `count` is 0 and
 * `function_start` is where the unwind data says that the function begins, or else the address itself. */
typedef void symbols_found(void *context, size_t index, const struct symbol_frame *frames, size_t count,
                           uint64_t function_start);

MUST_USE struct symbols *symbols_new(size_t budget_bytes);
/* Multiplies every limit on time, for a process that has nothing else to do. */
void symbols_allow_more_time(struct symbols *symbols, unsigned factor);
void symbols_free(struct symbols *symbols);

/* Cheap, as it runs for every new process: one file opened twice is shared, and nothing large is read yet.
 * Borrows both descriptors. Separate debug files are looked for beneath `root_fd` (or -1), where the file is at
 * `path`. The file stays readable after its process and its container have gone. */
MUST_USE struct symbol_file *symbols_open(struct symbols *symbols, int fd, int root_fd, const char *path,
                                          struct error *err);
/* The kernel's vDSO, which is the same in every process of the node. */
MUST_USE struct symbol_file *symbols_open_vdso(struct symbols *symbols, struct error *err);
/* Each hold takes a close of its own. */
struct symbol_file *symbol_file_hold(struct symbol_file *file);
void symbol_file_close(struct symbol_file *file);

/* In hexadecimal; "" if it has none. */
const char *symbol_file_build_id(const struct symbol_file *file);
/* The name that a library gives itself, cut to fit; or "". */
void symbol_file_soname(const struct symbol_file *file, char *out, size_t size);
/* Calls `found` once for each address. They must be sorted. Return addresses have been moved back into the call. */
void symbol_file_look_up(struct symbol_file *file, const uint64_t *addresses, size_t count, symbols_found *found,
                         void *context);
/* A sentence for `status` if names or lines were left out, as for the budget; else NULL. It is "PATH: CAUSE", and then
 * perhaps "; CURE", for a sidecar's user. */
const char *symbol_file_problem(const struct symbol_file *file);
