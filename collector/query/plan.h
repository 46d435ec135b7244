/* plan.h: which single profiles and sums a query reads, and what it has to leave out. */
#pragma once

#include "collector/query/query.h"
#include "collector/store/match.h"
#include "common/json_writer.h"

enum plan_grain {
    PLAN_COARSEST,    /* sums wherever they fit, unless a few single profiles say more */
    PLAN_FEW_SINGLES, /* the same, but a few profiles never come as sums */
    PLAN_FINEST,      /* sums only where nothing finer is left */
};

struct query_plan {
    struct store_matches parts;
    /* Counts of profiles. */
    int64_t matched;
    int64_t untimed;   /* left out for having no duration */
    int64_t ruled_out; /* no longer single, and the query needs them so */
    int64_t sums_until;
};

/* Start from {0}, and release it whatever the outcome. */
MUST_USE bool query_plan_make(sqlite3 *db, const struct query *query, enum plan_grain grain, struct query_plan *plan,
                              struct error *err);
void query_plan_release(struct query_plan *plan);
/* The member "sums" of a reply. */
void query_plan_write_sums(struct json_writer *json, const struct query_plan *plan);
