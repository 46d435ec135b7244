/* terms.h: each service's vocabulary, which holds its functions and labels once for all of its stacks.
 *
 * No namespace pays for it and the size cap cannot evict it, so it has limits of its own. Past them, new terms stay in
 * the stacks that use them. */
#pragma once

#include "collector/stacks/tally.h"
#include "collector/store/writer.h"

enum {
    TERMS_MAX_SERVICE_BYTES = 16 * 1024 * 1024,
    TERMS_SHARE_OF_CAP = 8, /* all vocabularies together take at most one part in this many */
};

/* Start from {0}, and close it whatever the outcome. Use it within one transaction. */
struct vocabulary {
    int64_t day, room;
    struct sql find, touch, add, charge;
};
/* For stacks of that deployment from the day of `time`. */
MUST_USE bool vocabulary_open(struct vocabulary *vocabulary, const struct store_writer *store, int64_t deployment,
                              int64_t time, struct error *err);
void vocabulary_close(struct vocabulary *vocabulary);
struct dictionary vocabulary_as_dictionary(struct vocabulary *vocabulary);

/* Removes from one vocabulary the terms that no day left in its namespace uses. Sets *did if one was due for that. */
MUST_USE bool terms_sweep(sqlite3 *db, bool *did, struct error *err);

/* For readers: bind ":id", and the row has the term's bytes. */
struct sql terms_select(sqlite3 *db, struct error *err);
