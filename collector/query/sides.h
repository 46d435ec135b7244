/* sides.h: reads a query's two selections from the store, as evidence for the statistics. */
#pragma once

#include "collector/query/pick.h"
#include "collector/query/walk.h"
#include "common/statistics/evidence.h"

enum { SIDES_MAX_FUNCTIONS = 25000 }; /* that one side may bring; the stacks of further ones count as folded */

struct sides {
    struct evidence evidence;
    struct walk walks[SIDE_COUNT];
    int64_t births[SIDE_COUNT]; /* the caller may set when each side's release began, for profiles with no age */
    bool is_rate;
    /* private */
    const struct query *asked;
    struct query queries[SIDE_COUNT];
};

/* Plans both walks. Until sides_read, their parts may be narrowed. Start from {0}, and release it whatever the outcome.
 * `versions` is NULL, or replaces those of the selections. */
MUST_USE bool sides_plan(struct sides *sides, sqlite3 *db, const struct query *query, const char *const *versions,
                         struct error *err);
/* Takes up to JUDGEMENT_MOST_OBSERVATIONS of each side's parts. EINVAL if the sides' units differ. */
MUST_USE bool sides_read(struct sides *sides, struct error *err);
void sides_release(struct sides *sides);
/* The members "unit", "perSecond" and "sides" of a reply. */
void sides_write(struct json_writer *json, const struct sides *sides);
