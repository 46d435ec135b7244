/* points.h: each profile's time and total, which are kept for as long as its day's sum is. */
#pragma once

#include "collector/store/writer.h"
#include "contract/labels.h"

enum { UNIT_SIZE = 32, POINTS_MAX_BATCH = 64 };

struct point {
    int64_t start, duration, total;
    uint32_t replicas; /* that its deployment had at the time; 0 for a capture, which speaks for no other pod */
    uint32_t mark;     /* from its digest */
};

#define IS_CAPTURE "instr(p.labels, '\"" LABEL_CAPTURE "\":\"true\"')"

/* A point's columns for the profile p, as points_read_row takes them. Unless the scheduler has counted the replicas,
 * they are those of a profile near in time, or else the living pods that sent one within the same minute. */
#define POINT_COLUMNS                                                                                                  \
    "p.start, p.duration, p.total, p.digest, iif(p.replicas, p.replicas, iif(" IS_CAPTURE ", 0,"                       \
    " (SELECT max(1, coalesce(max(replicas), 0), count(DISTINCT pod)) FROM (SELECT replicas, pod FROM profiles near"   \
    " WHERE near.deployment = p.deployment AND near.type = p.type AND near.start >= p.start - 30000000000"             \
    " AND near.start < p.start + 30000000000 AND NOT instr(near.labels, '\"" LABEL_ENDED "\":') LIMIT 500))))"
enum { POINT_COLUMN_COUNT = 5 };
struct point points_read_row(const struct sql *row);

/* The points are of one hour, and at most POINTS_MAX_BATCH. Adds what they take to *size. */
MUST_USE bool points_add(sqlite3 *db, int64_t day_sum, const struct point *points, size_t count, int64_t *size,
                         struct error *err);
/* Whether a profile with that start and digest has been summed. */
MUST_USE bool points_have(sqlite3 *db, struct series series, int64_t start, const unsigned char *digest, bool *found,
                          struct error *err);

/* What the selected profiles have in common. They are those of the commonest unit; and of a rate, those that have a
 * duration, unless none has. */
struct points_extent {
    int64_t first, last; /* 0 if there are none */
    char unit[UNIT_SIZE];
    bool needs_duration;
};
MUST_USE bool points_find_extent(sqlite3 *db, const struct selection *selection, struct points_extent *out,
                                 struct error *err);

typedef void point_visitor(void *context, int64_t deployment, const struct point *point);
/* Visits one deployment's points after another's, and those in no order. */
MUST_USE bool points_visit(sqlite3 *db, const struct selection *selection, const struct points_extent *extent,
                           point_visitor *visit, void *context, struct error *err);
/* Rows of a version and the start of its first profile, for those that began in the time range, the earliest first. */
struct sql points_select_releases(sqlite3 *db, const struct selection *selection, struct error *err);
