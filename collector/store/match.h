/* match.h: finds the single profiles and the sums that answer a selection of one service and type. */
#pragma once

#include "collector/model.h"
#include "collector/store/sql.h"
#include "common/table.h"

enum { STORE_MAX_MATCHES = 1000 * 1000 };

/* A single profile, or a sum. */
struct store_match {
    int64_t id, start, last; /* the starts of its first and last profiles */
    int64_t duration, total;
    uint32_t profiles;
    int32_t age;   /* of its oldest process, in seconds; -1 if that is not known */
    uint32_t unit; /* in the matches' units; "" for a profile of an older schema that is not summed yet */
    bool is_sum;
};

/* Start from {0}. The items come in no order. */
struct store_matches {
    struct store_match *items;
    size_t count, capacity;
    struct table units;
    int64_t only_in_sums; /* how many of the profiles are no longer single */
    bool is_folded;       /* some sum lacks its smallest stacks */
    bool is_widened;      /* some sum reaches past the time range, as nothing finer is left there */
};
void store_matches_release(struct store_matches *matches);
int64_t store_matches_count_profiles(const struct store_matches *matches);

/* Single profiles only. */
MUST_USE bool store_match(sqlite3 *db, const struct selection *selection, struct store_matches *out, struct error *err);
enum store_grain {
    STORE_COARSEST, /* whole days, the hours beside them, and single profiles at the edges */
    STORE_FINEST,   /* a sum only where nothing finer is left */
};
/* Has every profile once. It leaves out of account what select_needs_singles looks at. */
MUST_USE bool store_cover(sqlite3 *db, const struct selection *selection, enum store_grain grain,
                          struct store_matches *out, struct error *err);
/* The start of the latest profile that is no longer single, whatever the selection's time and filters; or 0. */
MUST_USE bool store_sums_until(sqlite3 *db, const struct selection *selection, int64_t *out, struct error *err);
