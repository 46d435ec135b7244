/* evict.h: keeps the store under its size cap.
 *
 * It always takes from the namespace that holds the most, so that none can push out a smaller one's. There it takes
 * the oldest of the first of these that is left: single profiles, down to an eighth of what the namespace holds; sums
 * of hours; the other single profiles; sums of days. A profile is summed before it goes. */
#pragma once

#include "collector/store/writer.h"

struct evictions {
    int64_t profiles, hours, days;
    bool has_more; /* it stopped so that uploads get their turn */
};

/* Call it within a transaction. The profile with the id `spared` stays. */
MUST_USE bool evict_until_fits(struct store_writer *store, int64_t spared, struct evictions *out, struct error *err);
/* Once the transaction is committed. */
void evictions_count(struct store_writer *store, const struct evictions *evictions);
