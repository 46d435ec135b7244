/* read.h: lists what the store holds. Whatever is JSON here is appended to `out`. */
#pragma once

#include "collector/model.h"
#include "collector/store/sql.h"

enum {
    STORE_MAX_CHOICES = 1000,               /* versions, zones or pods offered for one service */
    STORE_MAX_PAGE_BYTES = 4 * 1024 * 1024, /* a page of ListProfiles ends once it has passed this */
};

/* A ListProfiles reply: up to `count` profiles after the id `after`, in the order of their arrival. */
MUST_USE bool store_list(sqlite3 *db, const struct selection *selection, int64_t after, int64_t count,
                         struct buffer *out, struct error *err);
/* ["shop", ...] */
MUST_USE bool store_namespaces(sqlite3 *db, struct buffer *out, struct error *err);
/* Rows of a namespace and a service, which the caller may read. */
struct sql store_select_services(sqlite3 *db, const struct selection *selection, struct error *err);
/* [{"namespace", "service", "types": {"cpu": its last profile's time in ms}}] */
MUST_USE bool store_services(sqlite3 *db, const struct selection *selection, struct buffer *out, struct error *err);
/* {"versions", "zones", "pods", "oomKills": [{"name", "profiles", "first", "last"}], "hasAges", "hasLastHeaps",
 * "sumsUntil"}, the
 * latest to appear first. The kills are by pod. They and the last heaps are there whatever the type that is selected.
 */
MUST_USE bool store_choices(sqlite3 *db, const struct selection *selection, struct buffer *out, struct error *err);
