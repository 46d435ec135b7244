/* select.h: a selection as SQL. In these pieces, d is a deployment, p a single profile and s a sum. */
#pragma once

#include "collector/model.h"
#include "collector/store/sql.h"
#include "contract/labels.h"

#define READABLE "(:readable IS NULL OR d.namespace IN (SELECT value FROM json_each(:readable)))"
#define ENDED "p.labels ->> '$." LABEL_ENDED "'"
#define HAS_ENDED "instr(p.labels, '\"" LABEL_ENDED "\":')" /* far cheaper than reading the JSON */

#define DEPLOYMENT_FILTERS                                                                                             \
    " (:project IS NULL OR d.project = :project) AND (:version IS NULL OR d.version = :version)"                       \
    " AND (:zone IS NULL OR d.zone = :zone) AND " READABLE
#define PROFILE_FILTERS                                                                                                \
    " p.start >= :from AND p.start < :to AND (:pod IS NULL OR p.pod = :pod)"                                           \
    " AND (NOT :by_age OR (p.max_age >= :min_age AND p.min_age < :max_age))"                                           \
    " AND (:ended IS NULL OR " ENDED " = :ended)"
#define FILTERS PROFILE_FILTERS " AND" DEPLOYMENT_FILTERS
#define IS_OF_SERVICE " d.namespace = :namespace AND d.service = :service"

/* CROSS JOIN fixes the order of the loops, so that the cost follows the time range and not the size of the store. */
#define OF_ONE_SERVICE_AND_TYPE(type)                                                                                  \
    " FROM deployments d CROSS JOIN profiles p ON p.deployment = d.id"                                                 \
    " WHERE" IS_OF_SERVICE " AND p.type = " type " AND" FILTERS
#define OF_ONE_SERVICE OF_ONE_SERVICE_AND_TYPE(":type")

#define UNSUMMED_OF_ONE_SERVICE                                                                                        \
    " FROM deployments d CROSS JOIN unsummed u ON u.deployment = d.id CROSS JOIN profiles p ON p.id = u.profile"       \
    " WHERE" IS_OF_SERVICE " AND u.type = :type AND u.start >= :from AND u.start < :to AND" FILTERS

#define MEETS_RANGE(width)                                                                                             \
    " s.width = " width " AND s.start > :from - " width " AND s.start < :to AND s.last >= :from AND s.first < :to"
#define SUMS_OF_ONE_SERVICE                                                                                            \
    " FROM deployments d CROSS JOIN sums s ON s.deployment = d.id WHERE" IS_OF_SERVICE " AND s.type = :type"
#define DAYS_OF_ONE_SERVICE SUMS_OF_ONE_SERVICE " AND" MEETS_RANGE(":day") " AND" DEPLOYMENT_FILTERS
/* The latest profile of the service and type that is no longer single; 0 if there is none. */
#define SUMS_UNTIL "SELECT coalesce(max(s.gone_until), 0)" SUMS_OF_ONE_SERVICE " AND s.width = :day"

/* Binds every name of the pieces above. */
struct sql select_by(sqlite3 *db, const char *text, const struct selection *selection, struct error *err);
/* Whether it goes by something that sums do not keep. */
bool select_needs_singles(const struct selection *selection);
