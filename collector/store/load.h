/* load.h: loads what a match stands for. Call these in the transaction that found it. */
#pragma once

#include "collector/stacks/tally.h"
#include "collector/store/match.h"

/* Replaces `bytes` with a single profile's file, as it was uploaded. */
MUST_USE bool store_load_file(sqlite3 *db, int64_t id, struct buffer *bytes, struct error *err);
/* Start from {0}, and release the stacks whatever the outcome. Those of a single profile are made anew from its file,
 * with `dictionary`, if it has none or they are damaged. */
MUST_USE bool store_load_stacks(sqlite3 *db, const struct store_match *match, struct dictionary dictionary,
                                struct stacks *out, struct error *err);
/* Replaces `out` with the version of its deployment. */
/* A sum's pod is "". `has_ended` is whether it is the last heap of a process that was killed. */
MUST_USE bool store_load_pod(sqlite3 *db, const struct store_match *match, struct buffer *pod, bool *has_ended,
                             struct error *err);
MUST_USE bool store_load_version(sqlite3 *db, const struct store_match *match, struct buffer *out, struct error *err);
/* Whether a failure to load comes from that one item's bytes, and not from the store or the machine. */
bool store_is_damage(const struct error *err);
