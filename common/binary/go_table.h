/* go_table.h: reads the function table (.gopclntab) that every Go program keeps, stripped or not. The launcher unwinds
 * by it and the sidecar names by it. For Go 1.18 and later. Nothing in the file is trusted, and nothing is allocated.
 * Addresses are the file's own. */
#pragma once

#include "common/binary/source.h"

struct go_table {
    struct binary_source file;
    uint64_t text, function_count;
    bool before_1_20;
    /* Offsets in the file. `function_data` is 0 if it was not found, and inlined calls are then unknown. */
    uint64_t names, units, files, values, functions, function_data;
};

enum {
    GO_FUNCTION_IS_ROOT = 1,       /* has no caller */
    GO_FUNCTION_SWITCHES_STACK = 2 /* sets the stack pointer in a way that its table does not describe */
};

struct go_function {
    uint64_t entry, end;
    uint64_t name; /* the offset of a C string */
    unsigned flags;
    /* private */
    uint32_t frame_sizes, files, lines, inlined_indexes, inlined_calls, unit;
};

/* One level of inlining. `name` and `file` are offsets of C strings; a `file` of 0 is unknown. */
struct go_place {
    uint64_t name, file;
    uint32_t line;
};

struct go_inlined_call {
    uint64_t name;    /* of the function that was inlined */
    uint64_t address; /* of an instruction that has the call's place in the source */
};

/* False if the Go program has no table of a known form. Needs no section headers. */
bool go_table_find(struct go_table *table, struct binary_source file);
/* False if the address is not in a Go function. `frame_size` is how far the function has moved the stack pointer. */
bool go_table_function(const struct go_table *table, uint64_t address, struct go_function *function,
                       uint32_t *frame_size);
/* In the order of their addresses. False past the last. */
bool go_table_nth_function(const struct go_table *table, uint64_t index, struct go_function *function);
/* The innermost call that was inlined at an address. False if there is none, or it cannot be read. */
bool go_table_inlined_call(const struct go_table *table, const struct go_function *function, uint64_t address,
                           struct go_inlined_call *call);
/* Fills `places` from the innermost inlined function outwards, and returns how many. The last is always `function`. */
size_t go_table_places(const struct go_table *table, const struct go_function *function, uint64_t address,
                       struct go_place *places, size_t capacity);
