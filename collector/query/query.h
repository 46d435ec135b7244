/* query.h: merges stored profiles into what the UI and the CLI show. docs/collector.md describes the replies. */
#pragma once

#include <stdatomic.h>

#include "collector/model.h"
#include "collector/store/sql.h"
#include "common/pprof/pprof.h"

enum {
    QUERY_DEFAULT_PROFILES = 250,
    QUERY_MAX_PROFILES = 5000,
    QUERY_MAX_MERGED_BYTES = 24 * 1024 * 1024, /* past it, no further profile is merged, and the reply says so */
    QUERY_MAX_NAMES_BYTES = 16 * 1024 * 1024,  /* of a call tree's functions, as JSON */
    QUERY_MAX_NODES = 500 * 1000,              /* of a call tree */
};

struct query {
    struct selection selection;
    struct pprof_choice choice;
    int64_t limit;              /* if more profiles match, this many are taken, evenly over time */
    int64_t heaviest;           /* the percentage of the matches to keep */
    const char *function;       /* for query_history */
    struct pprof_editor editor; /* of each stored profile, as it is merged */
    atomic_bool is_unwanted;    /* the loop sets it, to end the work early */
};

/* The call tree, as JSON. */
MUST_USE bool query_tree(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err);
/* A gzipped pprof. ENOENT if no profile matches. */
MUST_USE bool query_profile(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err);
/* One function's self and total in each profile, as JSON. */
MUST_USE bool query_history(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err);
