/* tally.h: makes the stacks that the store keeps: those of one pprof file, or the sum of other stacks. */
#pragma once

#include "collector/stacks/encode.h"
#include "collector/stacks/header.h"
#include "collector/stacks/stacks.h"

enum {
    TALLY_MAX_NAMES_BYTES = 24 * 1024 * 1024, /* of its terms and frames; stacks that need more are folded */
    TALLY_MAX_PROFILE_NODES = 500 * 1000,
    TALLY_MAX_SUM_COMMENTS_BYTES = 2048,
};

/* Appends the stacks of a pprof file. Of its numeric labels, only the process's age is kept. */
MUST_USE bool tally_profile(const void *file, size_t size, struct dictionary dictionary, struct buffer *out,
                            struct error *err);

/* A sum in the making. Start with tally_new. As with its tree, add freely: tally_write tells of a failure. */
struct tally {
    struct header header;
    struct calltree tree;
    int64_t profiles;
    bool lacks_labels; /* folding has dropped some */
    /* private */
    struct calltree folded_selves;
    struct table terms, frames, lent_terms;
    size_t names_bytes;
    struct buffer key;
};
struct tally tally_new(void);
void tally_release(struct tally *tally);

/* The stacks are the sum of that many profiles, in the tally's unit. Their processes' ages are dropped. */
void tally_add(struct tally *tally, const struct stacks *stacks, int64_t profiles);
/* For profiles of which only the total is known. */
void tally_add_folded(struct tally *tally, const char *unit, int64_t total, int64_t profiles);
/* Folds the sum to `most_nodes`, and appends it. */
MUST_USE bool tally_write(struct tally *tally, uint32_t most_nodes, struct dictionary dictionary, struct buffer *out,
                          struct error *err);
