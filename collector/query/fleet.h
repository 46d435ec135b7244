/* fleet.h: what the two queries of the whole fleet share. */
#pragma once

#include "collector/query/query.h"
#include "collector/query/usage.h"

struct fleet_range {
    int64_t from, to;
};
/* By default, the last hour. */
struct fleet_range fleet_range_of(const struct query *query);
/* The query's selection for the service in a row of store_select_services. It borrows the row's texts. */
struct selection fleet_select(const struct query *query, struct fleet_range range, const struct sql *service,
                              enum api_type type);
/* Fills `usage` in. Profiles in another unit than the type's usual one count as none. */
MUST_USE bool fleet_measure(sqlite3 *db, const struct selection *selection, struct service_usage *usage,
                            struct error *err);
