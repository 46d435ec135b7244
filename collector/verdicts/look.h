/* look.h: goes through the services that have new profiles, and judges the releases for which that is due. It runs on a
 * reader's thread, one release at a time. Start from {.names = ..., .retention = ...}. */
#pragma once

#include "collector/query/query.h"
#include "collector/store/releases.h"

enum { LOOK_NEWEST_RELEASES = 3, LOOK_MOST_PODS = 3 };

/* A verdict that is to be kept. */
struct look {
    struct selection release; /* its texts last until the next looks_take */
    struct kept_verdict kept;
    bool was_regressed;
    struct buffer pods; /* some that run the release, with a NUL after each */
};
bool look_is_regressed(const struct look *look);

struct looks {
    const struct name_sources *names;
    int64_t retention;
    struct look current;
    struct query query; /* set its is_unwanted to end the work early */
    bool has_put_off;   /* some release, for its names or for a failure, which the caller notes */

    /* private */
    int64_t seen;        /* the id of the latest profile that has been looked at */
    struct table series; /* of this round: a type's byte, a namespace, a NUL and a service */
    uint32_t next_series, next_release;
    struct releases releases;
};
void looks_release(struct looks *looks);

/* Fills `current`, and sets *found. After a failure, or when nothing is found, the next call goes on. */
MUST_USE bool looks_take(struct looks *looks, sqlite3 *db, bool *found, struct error *err);
/* If a release was put off, the next round goes through every service, new profiles or not. */
void looks_take_up_again(struct looks *looks);
/* Whether the round has more to go through. */
bool looks_have_more(const struct looks *looks);
