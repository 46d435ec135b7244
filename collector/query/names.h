/* names.h: turns the frames of stored stacks into one query's locations and labels, and lets debug files name them. */
#pragma once

#include "collector/query/query.h"
#include "collector/stacks/stacks.h"

struct names {
    struct pprof pool; /* has no samples; the ids below are its own */
    /* private */
    struct pprof_editor editor;
    struct sql load;
    struct table meanings; /* by a term's id */
    uint32_t *renamed;     /* by location: what a debug file makes of it, or 0 */
    size_t renamed_capacity;
    uint32_t *identities; /* by function, or 0 until it is asked for */
    size_t identities_capacity;
};

struct names names_new(sqlite3 *db, struct pprof_editor editor, struct error *err);
void names_release(struct names *names);
/* Past QUERY_MAX_MERGED_BYTES, a new term gets no id. */
bool names_are_full(const struct names *names);
/* Forgets every id. */
void names_clear(struct names *names);

/* The id of the labels in one of the root's children, or 0. */
MUST_USE bool names_find_labels(struct names *names, const struct stacks *stacks, uint32_t frame, uint32_t *labels,
                                struct error *err);
/* Sets the location of each wanted frame; to 0 if there is no room for it. Notes on names become comments of `notes`.
 */
MUST_USE bool names_locate(struct names *names, const struct stacks *stacks, const bool *is_wanted, uint32_t *locations,
                           struct pprof *notes, struct error *err);

/* The function of one line, or of a bare address, as a call tree shows it: with its name and file alone. */
uint32_t names_show_function(struct names *names, uint32_t location, uint32_t line);
/* The identity of such a function, as a function of the pool. 0 if memory runs out. */
uint32_t names_identify(struct names *names, uint32_t function);
/* How many lines names_show_function takes. */
uint32_t names_count_lines(const struct names *names, uint32_t location);

uint32_t names_copy_location(struct pprof *into, const struct pprof *from, uint32_t location);
