/* file.h: decodes and checks one pprof file. Only merge.c and editors need this; others use pprof.h. */
#pragma once

#include "common/pprof/pprof.h"
#include "common/pprof/pprof.pb-c.h"

/* What decoding may allocate. A few bytes on the wire can stand for a large record. */
enum { PPROF_MAX_DECODED_BYTES = 48 * 1024 * 1024 };

/* Once it is open, every text index is in range, every sample has a value for each column, and each reference to a
 * mapping, location or function is the record's position plus one, with 0 for no mapping. */
struct pprof_file {
    size_t limit; /* on what decoding allocates; 0 is PPROF_MAX_DECODED_BYTES */
    Wire__Profile *wire;
    /* private */
    struct arena_block *blocks;
    size_t allocated;
    char *next, *end;
    bool exhausted;
};

/* Start from {0} or {.limit = N}, and close it whatever the outcome. */
MUST_USE bool pprof_file_open(struct pprof_file *file, const void *bytes, size_t size, struct error *err);
MUST_USE bool pprof_file_edit(struct pprof_file *file, struct pprof_editor editor, struct error *err);
/* Makes the column that the file names as its default the last, which is the amount. */
void pprof_file_follow_default(struct pprof_file *file, enum pprof_amount amount);
/* Memory, and zeroed ids, that last until the file is closed. NULL past its limit. */
void *pprof_file_allocate(struct pprof_file *file, size_t size);
uint32_t *pprof_file_scratch(struct pprof_file *file, size_t count);
void pprof_file_close(struct pprof_file *file);
