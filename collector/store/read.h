/* read.h: finds and loads what the store holds. Whatever is JSON here is appended to `out`. */
#pragma once

#include "collector/model.h"
#include "collector/store/sql.h"

enum {
    STORE_MAX_MATCHES = 1000 * 1000,
    STORE_MAX_CHOICES = 1000,               /* versions, zones or pods offered for one service */
    STORE_MAX_PAGE_BYTES = 4 * 1024 * 1024, /* a page of ListProfiles ends once it has passed this */
};

struct store_match {
    int64_t id, start, duration, total;
};
struct store_matches {
    struct store_match *items; /* the caller frees it */
    size_t count, capacity;
};

/* The profiles of one service and type, in no order. */
MUST_USE bool store_match(sqlite3 *db, const struct selection *selection, struct store_matches *out, struct error *err);
/* Replaces the content of `bytes` and `version`. ENOENT if the profile has been pruned meanwhile. */
MUST_USE bool store_load(sqlite3 *db, int64_t id, struct buffer *bytes, struct buffer *version, struct error *err);

/* A ListProfiles reply: up to `count` profiles after the id `after`, in the order of their arrival. */
MUST_USE bool store_list(sqlite3 *db, const struct selection *selection, int64_t after, int64_t count,
                         struct buffer *out, struct error *err);
/* ["shop", ...] */
MUST_USE bool store_namespaces(sqlite3 *db, struct buffer *out, struct error *err);
/* [{"namespace", "service", "types": {"cpu": its last profile's time in ms}}] */
MUST_USE bool store_services(sqlite3 *db, const struct selection *selection, struct buffer *out, struct error *err);
/* {"versions", "zones", "pods", "oomKills": [{"name", "profiles", "first", "last"}], "hasAges", "hasLastHeaps"}, the
 * latest to appear first. The kills are by pod. They and the last heaps are there whatever the type that is selected.
 */
MUST_USE bool store_choices(sqlite3 *db, const struct selection *selection, struct buffer *out, struct error *err);
