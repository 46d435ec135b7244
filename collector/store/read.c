#include "collector/store/read.h"

#include <inttypes.h>
#include <string.h>

#include "collector/api/messages.h"
#include "collector/store/select.h"

static void copy_column(const struct sql *sql, int column, struct buffer *out) {
    size_t count;
    const void *bytes = sql_bytes(sql, column, &count);
    buffer_clear(out);
    buffer_append(out, bytes, count);
}

static bool is_type(int64_t number) {
    return number > API_TYPE_NONE && number < API_TYPE_END;
}

bool store_list(sqlite3 *db, const struct selection *selection, int64_t after, int64_t count, struct buffer *out,
                struct error *err) {
    AUTO(sql_release)
    struct sql sql = select_by(
        db,
        "SELECT p.id, p.name, p.type, p.start, p.duration, p.labels, b.bytes, d.project, d.service, d.labels"
        " FROM profiles p NOT INDEXED CROSS JOIN deployments d ON d.id = p.deployment"
        " CROSS JOIN bodies b ON b.profile = p.id"
        " WHERE p.id > :after AND (:namespace IS NULL OR d.namespace = :namespace)"
        " AND (:service IS NULL OR d.service = :service) AND :type IN (0, p.type) AND" FILTERS " ORDER BY p.id",
        selection, err);
    sql_bind_number(&sql, ":after", after);
    AUTO(upload_release) struct upload profile = {0};
    int64_t listed = 0, skipped = 0;
    bool more;
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "profiles");
    while ((more = sql_step(&sql)) && listed < count && out->length < STORE_MAX_PAGE_BYTES) {
        after = sql_integer(&sql, 0);
        if (!is_type(sql_integer(&sql, 2))) {
            skipped++;
            continue;
        }
        snprintf(profile.name, sizeof profile.name, "%s", sql_text(&sql, 1));
        profile.type = (enum api_type)sql_integer(&sql, 2);
        profile.start = sql_integer(&sql, 3);
        profile.duration = sql_integer(&sql, 4);
        copy_column(&sql, 5, &profile.labels);
        copy_column(&sql, 6, &profile.bytes);
        snprintf(profile.deployment.project, sizeof profile.deployment.project, "%s", sql_text(&sql, 7));
        snprintf(profile.deployment.target, sizeof profile.deployment.target, "%s", sql_text(&sql, 8));
        copy_column(&sql, 9, &profile.deployment.labels);
        out->failed |= profile.labels.failed || profile.bytes.failed || profile.deployment.labels.failed;
        api_write_profile(&json, &profile, true);
        listed++;
    }
    json_end_array(&json);
    json_write_integer(&json, "skippedProfiles", skipped);
    if (more) {
        char token[24];
        snprintf(token, sizeof token, "%" PRId64, after);
        json_write_text(&json, "nextPageToken", token);
    }
    json_end_object(&json);
    return !sql.failed;
}

/* For a query that builds its own JSON. */
static bool append_result(struct sql *sql, struct buffer *out) {
    if (sql_step(sql))
        buffer_append_text(out, sql_text(sql, 0));
    return !sql->failed;
}

bool store_namespaces(sqlite3 *db, struct buffer *out, struct error *err) {
    AUTO(sql_release)
    struct sql sql = sql_prepare(db, "SELECT json_group_array(DISTINCT namespace) FROM deployments", err);
    return append_result(&sql, out);
}

static bool write_service(struct json_writer *json, const struct sql *service, struct sql *types) {
    sql_bind_text(types, ":namespace", sql_text(service, 0));
    sql_bind_text(types, ":service", sql_text(service, 1));
    json_begin_object(json, NULL);
    json_write_text(json, "namespace", sql_text(service, 0));
    json_write_text(json, "service", sql_text(service, 1));
    json_begin_object(json, "types");
    while (sql_step(types))
        if (is_type(sql_integer(types, 0)))
            json_write_integer(json, api_type_short_name((enum api_type)sql_integer(types, 0)),
                               sql_integer(types, 1) / MILLISECOND);
    json_end_object(json);
    json_end_object(json);
    sql_reset(types);
    return !types->failed;
}

struct sql store_select_services(sqlite3 *db, const struct selection *selection, struct error *err) {
    return select_by(db,
                     "SELECT DISTINCT namespace, service FROM deployments d"
                     " WHERE (:namespace IS NULL OR namespace = :namespace) AND " READABLE " ORDER BY 1, 2",
                     selection, err);
}

bool store_services(sqlite3 *db, const struct selection *selection, struct buffer *out, struct error *err) {
    AUTO(sql_release) struct sql services = store_select_services(db, selection, err);
    AUTO(sql_release)
    struct sql types = sql_prepare(
        db, "SELECT type, start FROM latest WHERE namespace = :namespace AND service = :service ORDER BY type", err);
    struct json_writer json = {.out = out};
    json_begin_array(&json, NULL);
    while (sql_step(&services) && write_service(&json, &services, &types))
        continue;
    json_end_array(&json);
    return !services.failed && !types.failed;
}

#define CHOICES_OF(column, rows)                                                                                       \
    "json((SELECT json_group_array(json_object('name', name, 'profiles', profiles, 'first', first, 'last', last))"     \
    " FROM (SELECT " column " AS name, sum(profiles) AS profiles, min(first) / 1000000 AS first,"                      \
    " max(last) / 1000000 AS last FROM " rows " GROUP BY 1 ORDER BY min(first) DESC, 1 DESC LIMIT :most)))"
#define VERSIONS CHOICES_OF("version", "matches_and_sums")
#define ZONES CHOICES_OF("zone", "matches_and_sums")
#define PODS CHOICES_OF("pod", "matches")
#define OOM_KILLS CHOICES_OF("pod", "last_heaps WHERE ended = '" ENDED_BY_OOM_KILL "'")
#define ONE_PROFILE "1 AS profiles, p.start AS first, p.start AS last"
#define MATCHES "SELECT d.version, d.zone, " ONE_PROFILE ", p.pod, p.max_age" OF_ONE_SERVICE
/* A day at an edge of the time range counts whole, which is near enough for a menu. */
#define ONLY_IN_SUMS                                                                                                   \
    "SELECT d.version, d.zone, s.gone, s.first, s.gone_until" DAYS_OF_ONE_SERVICE                                      \
    " AND s.gone AND s.gone_until >= :from AND :pod IS NULL AND :ended IS NULL AND NOT :by_age"
#define LAST_HEAPS                                                                                                     \
    "SELECT p.pod, " ONE_PROFILE ", " ENDED " AS ended" OF_ONE_SERVICE_AND_TYPE(":heap") " AND " HAS_ENDED
#define ANY(rows) "json(iif(EXISTS (SELECT 1 FROM " rows "), 'true', 'false'))"
#define HAS_AGES ANY("matches WHERE max_age >= 0")
#define HAS_LAST_HEAPS ANY("last_heaps")

bool store_choices(sqlite3 *db, const struct selection *selection, struct buffer *out, struct error *err) {
    static const char query[] =
        "WITH matches AS (" MATCHES "), last_heaps AS (" LAST_HEAPS "),"
        " matches_and_sums AS (SELECT version, zone, profiles, first, last FROM matches UNION ALL " ONLY_IN_SUMS ")"
        " SELECT json_object('sumsUntil', (" SUMS_UNTIL ") / 1000000, 'versions', " VERSIONS ", 'zones', " ZONES
        ", 'pods', " PODS ","
        " 'oomKills', " OOM_KILLS ", 'hasAges', " HAS_AGES ", 'hasLastHeaps', " HAS_LAST_HEAPS ")";
    AUTO(sql_release) struct sql sql = select_by(db, query, selection, err);
    sql_bind_number(&sql, ":heap", api_type_find(profile_type_name(PROFILE_HEAP)));
    sql_bind_number(&sql, ":most", STORE_MAX_CHOICES);
    return append_result(&sql, out);
}
