/* walk.h: goes through the parts of a query's plan. Each comes with only the samples that the query chooses, and with
 * its frames named. */
#pragma once

#include "collector/query/names.h"
#include "collector/query/plan.h"
#include "collector/stacks/header.h"

enum {
    WALK_MAX_COMMENTS_BYTES = 256 << 10, /* of one reply's notes on names, and as many of its other comments */
    WALK_MAX_LABELS_MET = 2000,
    WALK_MAX_LABEL_MET_BYTES = 256, /* of a key or a text; a longer one is not listed */
};

struct walk_manner {
    enum plan_grain grain;
    bool keeps_columns;     /* and not the amount alone */
    bool takes_parts_apart; /* so units may differ, and the names' ids last only for one part */
    bool names_leaves_only;
};

struct walk {
    const struct query *query;
    struct query_plan plan;
    struct names names;

    /* Of the parts so far. */
    struct header header;
    struct table labels_met;       /* pairs of ids of a key and a text, of samples chosen or not */
    struct calltree folded_selves; /* by the keys of walk_into_tree */
    int64_t merged, skipped;       /* profiles */
    int64_t duration, first, last;

    /* The current part. `meanings` is by frame: the labels' id for the root's children, and else the location's. */
    const struct store_match *part;
    struct stacks stacks;
    uint32_t *meanings;
    bool *is_labels;

    bool failed;
    /* private */
    sqlite3 *db;
    struct walk_manner manner;
    size_t next;
    struct error *err;
};

/* Release it whatever the outcome, which `failed` tells. Until the first walk_next, the plan's parts may be changed. */
struct walk walk_begin(sqlite3 *db, const struct query *query, struct walk_manner manner, struct error *err);
void walk_release(struct walk *walk);
/* False at the end, or on failure. */
bool walk_next(struct walk *walk);

/* Puts the keys for one frame of the current part in `keys`, from the root down, and returns how many. */
typedef uint32_t walk_view(struct walk *walk, uint32_t frame, uint32_t keys[PPROF_MAX_INLINED]);
/* Adds up the remaining parts, folding the tree whenever it passes QUERY_MAX_NODES. Start from {0}. */
MUST_USE bool walk_into_tree(struct walk *walk, walk_view *view, struct calltree *tree);
/* The root for samples with these labels under the query's `group_key`; a location. */
uint32_t walk_find_group(struct walk *walk, uint32_t labels);

/* Members of a reply. */
void walk_write_comments(struct json_writer *json, const struct walk *walk, bool only_notes);
void walk_write_seconds(struct json_writer *json, int64_t nanoseconds);
void walk_write_unit(struct json_writer *json, const char *unit);
