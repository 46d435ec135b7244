/* query.h: what the page and the CLI ask of the store. docs/collector.md describes the replies.
 * Each runs within a read transaction, so that no profile moves into a sum halfway. */
#pragma once

#include <stdatomic.h>

#include "collector/model.h"
#include "collector/store/sql.h"
#include "common/statistics/comparison.h"

enum {
    QUERY_MAX_LIMIT = 5000,
    QUERY_FEW_PROFILES = 250,                  /* so few are read one by one, if their sums would say less */
    QUERY_MAX_MERGED_BYTES = 24 * 1024 * 1024, /* of names; stacks that need more are folded */
    QUERY_MAX_NAMES_BYTES = 16 * 1024 * 1024,  /* of a call tree's functions, as JSON */
    QUERY_MAX_NODES = 500 * 1000,              /* of a call tree */
    QUERY_MAX_STEPS = 2000,
};

#define VERDICT_SPAN DAY /* a release is judged by so much of its life */

struct name_sources;

struct query {
    struct selection selection;
    struct pprof_choice choice;
    int64_t limit;        /* if more single profiles match, this many are taken, evenly over time; 0 is no limit */
    int64_t heaviest;     /* the percentage of the matches to keep */
    const char *function; /* for query_history and query_lines */
    const char *file;     /* narrows `function`; NULL is any */
    int64_t steps;        /* of a timeline or a trend; 0 is its default */
    int64_t asked_from;   /* the selection starts no earlier than the retention; negative if there was none */
    bool has_to;
    bool averages;           /* for query_profile */
    atomic_bool is_unwanted; /* the loop sets it, to end the work early */
    const struct name_sources *names;
    struct pprof_editor editor; /* names the addresses */

    /* For query_comparison and query_verdict. */
    struct selection base;
    struct pprof_choice base_choice;
    double threshold;
    enum scale scale;
    bool prefers_singles; /* to sums, which may be folded */
};

typedef bool query_function(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err);

/* These replace `out`, and hold the read transaction. The second lets debug files name the addresses. */
MUST_USE bool query_run(sqlite3 *db, struct query *query, query_function *answer, struct buffer *out,
                        struct error *err);
MUST_USE bool query_run_with_names(sqlite3 *db, struct query *query, query_function *answer, struct buffer *out,
                                   struct error *err);

/* The call tree. */
MUST_USE query_function query_tree;
/* A gzipped pprof; the others give JSON. ENOENT if no profile matches. */
MUST_USE query_function query_profile;
/* One function's self and total in each profile or sum. */
MUST_USE query_function query_history;
/* One function's self and total by line. */
MUST_USE query_function query_lines;
/* The profiles' totals over time. */
MUST_USE query_function query_timeline;
/* How each function differs between the selection and the base, with intervals. */
MUST_USE query_function query_comparison;
/* The verdict on the selection's version, or the newest, against the base's, or the one before. */
MUST_USE query_function query_verdict;
/* The versions, with what the collector has said of them unasked. */
MUST_USE query_function query_releases;
/* Each service's CPU time and heap, for all of its replicas. */
MUST_USE query_function query_fleet;
/* The functions that cost the most, across services. */
MUST_USE query_function query_fleet_functions;
