/* dwarf_reader.h: the child's half of reading DWARF. libdw has no limit on memory or time, and faults when a mapped
 * file shrinks, so it runs confined and sends back what it finds. */
#pragma once

#include "common/symbols/elf_file.h"
#include "common/table.h"

enum { DWARF_SPAN_BYTES = 512, DWARF_MAX_TEXT = 4096, DWARF_MAX_BAD_UNITS = 8 };

/* Code within one function, of at most DWARF_SPAN_BYTES. */
struct dwarf_span {
    uint64_t start, end;
};

/* Texts and scopes go by their ids in a table, plus one; 0 is none. */
struct dwarf_scope {
    uint32_t caller; /* the scope that this one was inlined into */
    uint32_t name, system_name, call_file, call_line;
};

/* Holds until the next row. */
struct dwarf_row {
    uint32_t offset; /* in the span */
    uint32_t scope, file, line;
};

/* Each message is this header, then `size` bytes. */
struct dwarf_message {
    enum {
        DWARF_TEXT,  /* the next entry of `texts` */
        DWARF_SCOPE, /* the next entry of `scopes` */
        DWARF_UNIT,  /* work begins on the compilation unit at offset `subject` */
        DWARF_ROWS,  /* all of the rows of the span with index `subject` */
    } kind;
    uint32_t size;
    uint64_t subject;
};

struct dwarf_request {
    const struct elf_file *file, *shared; /* `shared` may be NULL */
    const struct dwarf_span *spans;       /* sorted */
    size_t span_count, memory;
    const uint64_t *bad_units; /* to pass over */
    size_t bad_unit_count;
    /* The child adds to its copies and the parent follows, so that their ids agree. */
    struct table *texts, *scopes;
};

/* Exits on failure. */
void dwarf_read(const struct dwarf_request *request, FILE *out);
