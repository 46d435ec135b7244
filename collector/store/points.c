#include "collector/store/points.h"

#include <string.h>
#include <sys/param.h>

#include "collector/stacks/stacks.h"
#include "collector/store/read.h"
#include "collector/store/select.h"
#include "common/log.h"

#define MICROSECOND (MILLISECOND / 1000)
enum { ROW_BYTES = 40 }; /* about what a row takes besides its points */

static uint32_t mark_of(const unsigned char *digest) {
    uint32_t mark;
    memcpy(&mark, digest, sizeof mark);
    return mark;
}

struct point points_read_row(const struct sql *row) {
    size_t length;
    const unsigned char *digest = sql_bytes(row, 3, &length);
    return (struct point){.start = sql_integer(row, 0),
                          .duration = sql_integer(row, 1),
                          .total = sql_integer(row, 2),
                          .mark = length >= sizeof(uint32_t) ? mark_of(digest) : 0,
                          .replicas = (uint32_t)sql_integer(row, 4)};
}

bool points_add(sqlite3 *db, int64_t day_sum, const struct point *points, size_t count, int64_t *size,
                struct error *err) {
    int64_t starts[POINTS_MAX_BATCH], durations[POINTS_MAX_BATCH], totals[POINTS_MAX_BATCH];
    uint32_t replicas[POINTS_MAX_BATCH], marks[POINTS_MAX_BATCH];
    for (size_t i = 0; i < count; i++) {
        const struct point before = i ? points[i - 1] : (struct point){0};
        starts[i] = points[i].start / MILLISECOND - before.start / MILLISECOND;
        durations[i] = points[i].duration / MICROSECOND - before.duration / MICROSECOND;
        totals[i] = points[i].total;
        replicas[i] = points[i].replicas;
        marks[i] = points[i].mark;
    }
    const Kept__Points kept = {PROTOBUF_C_MESSAGE_INIT(&kept__points__descriptor),
                               .n_starts = count,
                               .starts = starts,
                               .n_durations = count,
                               .durations = durations,
                               .n_totals = count,
                               .totals = totals,
                               .n_replicas = count,
                               .replicas = replicas,
                               .n_marks = count,
                               .marks = marks};
    AUTO(buffer_release) struct buffer bytes = {0};
    if (!stacks_pack(&bytes, &kept.base))
        return error_no_memory(err);
    AUTO(sql_release) struct sql sql = sql_prepare(db, "INSERT INTO points VALUES (:day_sum, :hour, :bytes)", err);
    sql_bind_number(&sql, ":day_sum", day_sum);
    sql_bind_number(&sql, ":hour", points[0].start / HOUR);
    sql_bind_bytes(&sql, ":bytes", bytes.data, bytes.length);
    *size += (int64_t)bytes.length + ROW_BYTES;
    return sql_finish(&sql);
}

/* The row has the bytes. Returns how many points they hold. */
static size_t unpack(const struct sql *row, struct point points[POINTS_MAX_BATCH]) {
    size_t length;
    const void *bytes = sql_bytes(row, 0, &length);
    Kept__Points *kept = kept__points__unpack(NULL, length, bytes);
    size_t count = kept ? kept->n_starts : 0;
    if (!count || count > POINTS_MAX_BATCH || kept->n_durations != count || kept->n_totals != count ||
        kept->n_replicas != count || kept->n_marks != count) {
        log_warning("some stored totals are damaged, and are left out of a timeline");
        count = 0;
    }
    uint64_t start = 0, duration = 0; /* unsigned, so that damage cannot overflow them */
    for (size_t i = 0; i < count; i++) {
        start += (uint64_t)kept->starts[i] * MILLISECOND;
        duration += (uint64_t)kept->durations[i] * MICROSECOND;
        points[i] =
            (struct point){(int64_t)start, (int64_t)duration, kept->totals[i], kept->replicas[i], kept->marks[i]};
    }
    if (kept)
        kept__points__free_unpacked(kept, NULL);
    return count;
}

bool points_have(sqlite3 *db, struct series series, int64_t start, const unsigned char *digest, bool *found,
                 struct error *err) {
    AUTO(sql_release)
    struct sql sql = store_about_series(
        db,
        "SELECT bytes FROM sums s CROSS JOIN points ON day = s.id WHERE s.deployment = :deployment AND s.type = :type"
        " AND s.width = :day AND s.start = :start / :day * :day AND s.gone_until >= :start AND hour = :start / :hour",
        series, err);
    sql_bind_number(&sql, ":start", start);
    *found = false;
    while (!*found && sql_step(&sql)) {
        struct point points[POINTS_MAX_BATCH];
        for (size_t i = unpack(&sql, points); i-- > 0;)
            *found |= points[i].mark == mark_of(digest) && points[i].start / MILLISECOND == start / MILLISECOND;
    }
    return !sql.failed;
}

/* ---- Reading ---- */

#define EXTENTS_OF_SINGLES "SELECT p.start, p.start, p.unit, p.duration > 0, 1"
#define EXTENTS_OF_SUMS "SELECT s.first, s.last, s.unit, s.is_timed, s.profiles"
#define EXTENT_OF(rows)                                                                                                \
    "WITH rows (first, last, unit, is_timed, profiles) AS (" rows ") SELECT min(first), max(last), max(is_timed),"     \
    " (SELECT unit FROM rows GROUP BY unit ORDER BY unit = '', sum(profiles) DESC, max(last) DESC) FROM rows"

bool points_find_extent(sqlite3 *db, const struct selection *selection, struct points_extent *out, struct error *err) {
    const char *query = select_needs_singles(selection) ? EXTENT_OF(EXTENTS_OF_SINGLES OF_ONE_SERVICE)
                                                        : EXTENT_OF(EXTENTS_OF_SINGLES UNSUMMED_OF_ONE_SERVICE
                                                                    " UNION ALL " EXTENTS_OF_SUMS DAYS_OF_ONE_SERVICE);
    AUTO(sql_release) struct sql sql = select_by(db, query, selection, err);
    *out = (struct points_extent){0};
    if (!sql_step(&sql) || !sql_integer(&sql, 1))
        return !sql.failed;
    out->first = MAX(sql_integer(&sql, 0), selection->from);
    out->last = MIN(sql_integer(&sql, 1), selection->to - 1);
    out->needs_duration = sql_integer(&sql, 2) && !api_type_is_snapshot(selection->type);
    snprintf(out->unit, sizeof out->unit, "%s", sql_text(&sql, 3));
    return true;
}

struct visit {
    const struct selection *selection;
    const struct points_extent *extent;
    point_visitor *visitor;
    void *context;
    int64_t deployment;
};

static void offer(const struct visit *visit, const struct point *point) {
    if (point->start >= visit->selection->from && point->start < visit->selection->to &&
        (point->duration > 0 || !visit->extent->needs_duration))
        visit->visitor(visit->context, visit->deployment, point);
}

static bool visit_rows(const struct visit *visit, struct sql *rows, bool are_packed) {
    sql_reset(rows);
    sql_bind_number(rows, ":deployment", visit->deployment);
    sql_bind_text(rows, ":unit", visit->extent->unit);
    while (sql_step(rows)) {
        struct point points[POINTS_MAX_BATCH];
        size_t count = 1;
        if (are_packed)
            count = unpack(rows, points);
        else
            points[0] = points_read_row(rows);
        for (size_t i = 0; i < count; i++)
            offer(visit, &points[i]);
    }
    return !rows->failed;
}

bool points_visit(sqlite3 *db, const struct selection *selection, const struct points_extent *extent,
                  point_visitor *visitor, void *context, struct error *err) {
    static const char all_singles[] =
        "SELECT " POINT_COLUMNS " FROM profiles p WHERE p.deployment = :deployment AND p.type = :type"
        " AND p.unit IN (:unit, '') AND" PROFILE_FILTERS;
    static const char unsummed[] =
        "SELECT " POINT_COLUMNS " FROM unsummed u CROSS JOIN profiles p ON p.id = u.profile"
        " WHERE u.deployment = :deployment AND u.type = :type AND u.start >= :from AND u.start < :to"
        " AND p.unit IN (:unit, '')";
    static const char summed[] =
        "SELECT bytes FROM sums s CROSS JOIN points ON day = s.id WHERE s.deployment = :deployment AND s.type = :type"
        " AND s.unit = :unit AND" MEETS_RANGE(":day") " AND hour BETWEEN :from / :hour AND :to / :hour";
    bool needs_singles = select_needs_singles(selection);
    AUTO(sql_release) struct sql singles = select_by(db, needs_singles ? all_singles : unsummed, selection, err);
    AUTO(sql_release) struct sql packed = select_by(db, summed, selection, err);
    AUTO(sql_release)
    struct sql deployments =
        select_by(db, "SELECT id FROM deployments d WHERE" IS_OF_SERVICE " AND" DEPLOYMENT_FILTERS, selection, err);
    while (sql_step(&deployments)) {
        const struct visit visit = {selection, extent, visitor, context, sql_integer(&deployments, 0)};
        if (!visit_rows(&visit, &singles, false) || (!needs_singles && !visit_rows(&visit, &packed, true)))
            return false;
    }
    return !deployments.failed;
}

struct sql points_select_releases(sqlite3 *db, const struct selection *selection, struct error *err) {
    struct sql sql = select_by(
        db,
        "SELECT version, min(first) AS began FROM ("
        "SELECT d.version, s.first" SUMS_OF_ONE_SERVICE " AND s.width = :day AND" DEPLOYMENT_FILTERS
        " UNION ALL SELECT d.version, (SELECT min(start) FROM unsummed WHERE deployment = d.id AND type = :type)"
        " FROM deployments d WHERE" IS_OF_SERVICE " AND" DEPLOYMENT_FILTERS
        ") GROUP BY version HAVING began >= :from AND began < :to ORDER BY began LIMIT :most",
        selection, err);
    sql_bind_number(&sql, ":most", STORE_MAX_CHOICES);
    return sql;
}
