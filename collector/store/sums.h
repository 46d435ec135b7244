/* sums.h: adds single profiles to the sums of their hour and day, and folds sums as they grow old.
 *
 * Rewriting a sum costs more than a profile does, so profiles wait in `unsummed` and are added in batches. Call these
 * within a transaction. */
#pragma once

#include "collector/store/points.h"

#define SUMS_LONGEST_WAIT (900 * SECOND)
#define SUMS_FRESH_FOR DAY /* after its last profile */
enum {
    SUMS_FRESH_NODES = 200 * 1000,
    SUMS_OLD_NODES = 15 * 1000,
    SUMS_CROWDED_HOUR_NODES = 1500, /* once the size cap has taken one of its profiles */
    SUMS_BATCH_BYTES = 2 * 1024 * 1024,
};

/* Notes a new profile. If it finds a batch waiting, it sums that. */
MUST_USE bool sums_expect(struct store_writer *store, struct series series, int64_t profile, int64_t now,
                          struct error *err);
/* Sums the series' oldest waiting profiles, of about `most_bytes`, other than the one with the id `spared`. */
MUST_USE bool sums_add_batch(struct store_writer *store, struct series series, int64_t spared, int64_t most_bytes,
                             struct error *err);
/* Sums one batch that has waited for long enough, or else folds one sum that has grown old. Sets *did if it has. */
MUST_USE bool sums_do_next(struct store_writer *store, int64_t now, bool *did, struct error *err);
/* Notes in its two sums that a summed profile is about to be evicted, and folds them. */
MUST_USE bool sums_lose_single(struct store_writer *store, int64_t profile, struct error *err);
