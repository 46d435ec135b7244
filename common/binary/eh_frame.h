/* eh_frame.h: finds and reads the records of unwind data. The agent runs their programs; the sidecar takes only the
 * functions' bounds. Places are addresses, not offsets in a file.
 *
 *   .eh_frame_hdr, the index              .eh_frame
 *   +--------------------------+          +------------------------------------------------+
 *   | encodings, count         |     +--> | common record (CIE): units, encoding, program  |
 *   | function's start, record-+--+  |    +------------------------------------------------+
 *   | ... sorted by start      |  +--|--> | function's record (FDE): start, size, program  |
 *   +--------------------------+     +----+- the way back to its common record             |
 *                                         +------------------------------------------------+ */
#pragma once

#include "common/binary/cursor.h"

/* Nothing outside it is read. */
struct eh_region {
    uint64_t low, high;
    const struct binary_source *source; /* as for a cursor */
};

struct eh_index {
    uint64_t address, count;
    struct cursor rows;
};

struct eh_common {
    uint64_t code_unit, data_unit, return_register;
    unsigned pointer_encoding;
    bool has_extras; /* so does each of its functions' records */
    struct cursor program;
};

struct eh_function {
    uint64_t start, size;
    struct eh_common common;
    struct cursor program; /* runs after the common one */
};

/* False if there is no index at that address that can be searched. */
bool eh_index_open(const struct eh_region *region, uint64_t address, struct eh_index *index);
/* The record of the last function that starts at or before `pc`, which may also end before it; or 0. */
uint64_t eh_index_find(const struct eh_index *index, uint64_t pc);

/* False for a common record, and for one that is damaged. */
bool eh_function_read(const struct eh_region *region, uint64_t record, struct eh_function *function);
/* Moves *record on to the next one. False if it was the end mark, or is damaged. */
bool eh_record_skip(const struct eh_region *region, uint64_t *record);

uint64_t eh_pointer_read(struct cursor *in, unsigned encoding);
