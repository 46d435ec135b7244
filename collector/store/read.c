#include "collector/store/read.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "collector/api/messages.h"
#include "contract/labels.h"

#define READABLE "(:readable IS NULL OR d.namespace IN (SELECT value FROM json_each(:readable)))"
#define ENDED "p.labels ->> '$." LABEL_ENDED "'"
#define HAS_ENDED "instr(p.labels, '\"" LABEL_ENDED "\":')" /* far cheaper than reading the JSON */
#define FILTERS                                                                                                        \
    " p.start >= :from AND p.start < :to AND (:project IS NULL OR d.project = :project)"                               \
    " AND (:version IS NULL OR d.version = :version) AND (:zone IS NULL OR d.zone = :zone)"                            \
    " AND (:pod IS NULL OR p.pod = :pod) AND (NOT :by_age OR (p.max_age >= :min_age AND p.min_age < :max_age))"        \
    " AND (:ended IS NULL OR " ENDED " = :ended) AND " READABLE
/* CROSS JOIN fixes the order of the loops, so that the cost follows the time range and not the size of the store. */
#define OF_ONE_SERVICE_AND_TYPE(type)                                                                                  \
    " FROM deployments d CROSS JOIN profiles p ON p.deployment = d.id"                                                 \
    " WHERE d.namespace = :namespace AND d.service = :service AND p.type = " type " AND" FILTERS
#define OF_ONE_SERVICE OF_ONE_SERVICE_AND_TYPE(":type")

static struct sql select_by(sqlite3 *db, const char *text, const struct selection *selection, struct error *err) {
    struct sql sql = sql_prepare(db, text, err);
    sql_bind_text(&sql, ":project", selection->project);
    sql_bind_text(&sql, ":namespace", selection->namespace);
    sql_bind_text(&sql, ":service", selection->service);
    sql_bind_text(&sql, ":version", selection->version);
    sql_bind_text(&sql, ":zone", selection->zone);
    sql_bind_text(&sql, ":pod", selection->pod);
    sql_bind_text(&sql, ":ended", selection->ended);
    sql_bind_text(&sql, ":readable", selection->readable);
    sql_bind_number(&sql, ":type", selection->type);
    sql_bind_number(&sql, ":from", selection->from);
    sql_bind_number(&sql, ":to", selection->to);
    sql_bind_number(&sql, ":by_age", selection->by_age);
    sql_bind_number(&sql, ":min_age", selection->min_age);
    sql_bind_number(&sql, ":max_age", selection->max_age);
    return sql;
}

static void copy_column(const struct sql *sql, int column, struct buffer *out) {
    const void *bytes = sqlite3_column_blob(sql->row, column);
    buffer_clear(out);
    buffer_append(out, bytes, (size_t)sqlite3_column_bytes(sql->row, column));
}

bool store_match(sqlite3 *db, const struct selection *selection, struct store_matches *out, struct error *err) {
    AUTO(sql_release)
    struct sql sql = select_by(db, "SELECT p.id, p.start, p.duration, p.total" OF_ONE_SERVICE, selection, err);
    while (sql_step(&sql)) {
        if (out->count == STORE_MAX_MATCHES)
            return error_set(err, EFBIG, "more than the limit of %d profiles match: choose a shorter time range",
                             STORE_MAX_MATCHES);
        if (!array_reserve(&out->items, &out->capacity, out->count + 1, sizeof *out->items))
            return error_no_memory(err);
        out->items[out->count++] = (struct store_match){sql_integer(&sql, 0), sql_integer(&sql, 1),
                                                        sql_integer(&sql, 2), sql_integer(&sql, 3)};
    }
    return !sql.failed;
}

bool store_load(sqlite3 *db, int64_t id, struct buffer *bytes, struct buffer *version, struct error *err) {
    AUTO(sql_release)
    struct sql sql = sql_prepare(db,
                                 "SELECT b.bytes, d.version FROM profiles p JOIN bodies b ON b.profile = p.id"
                                 " JOIN deployments d ON d.id = p.deployment WHERE p.id = :id",
                                 err);
    sql_bind_number(&sql, ":id", id);
    if (!sql_step(&sql))
        return !sql.failed && error_set(err, ENOENT, "the profile is gone");
    copy_column(&sql, 0, bytes);
    copy_column(&sql, 1, version);
    return (!bytes->failed && !version->failed) || error_no_memory(err);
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

/* The row has a namespace, a service, and then each type's latest start. */
static void write_service(struct json_writer *json, const struct sql *sql) {
    json_begin_object(json, NULL);
    json_write_text(json, "namespace", sql_text(sql, 0));
    json_write_text(json, "service", sql_text(sql, 1));
    json_begin_object(json, "types");
    for (enum api_type type = API_TYPE_FIRST; type < API_TYPE_END; type++) {
        int64_t latest = sql_integer(sql, 2 + (int)type - API_TYPE_FIRST);
        if (latest)
            json_write_integer(json, api_type_short_name(type), latest / MILLISECOND);
    }
    json_end_object(json);
    json_end_object(json);
}

bool store_services(sqlite3 *db, const struct selection *selection, struct buffer *out, struct error *err) {
    AUTO(buffer_release) struct buffer query = {0};
    buffer_append_text(&query, "SELECT namespace, service");
    for (enum api_type type = API_TYPE_FIRST; type < API_TYPE_END; type++)
        buffer_printf(&query, ", max((SELECT max(start) FROM profiles WHERE deployment = d.id AND type = %d))", type);
    if (!buffer_append_text(&query, " FROM deployments d WHERE (:namespace IS NULL OR namespace = :namespace)"
                                    " AND " READABLE " GROUP BY 1, 2 ORDER BY 1, 2"))
        return error_no_memory(err);
    AUTO(sql_release) struct sql sql = select_by(db, query.data, selection, err);
    struct json_writer json = {.out = out};
    json_begin_array(&json, NULL);
    while (sql_step(&sql))
        write_service(&json, &sql);
    json_end_array(&json);
    return !sql.failed;
}

#define CHOICES_OF(column, rows)                                                                                       \
    "json((SELECT json_group_array(json_object('name', name, 'profiles', profiles, 'first', first, 'last', last))"     \
    " FROM (SELECT " column " AS name, count(*) AS profiles, min(start) / 1000000 AS first,"                           \
    " max(start) / 1000000 AS last FROM " rows " GROUP BY 1 ORDER BY min(start) DESC, 1 DESC LIMIT :most)))"
#define VERSIONS CHOICES_OF("version", "matches")
#define ZONES CHOICES_OF("zone", "matches")
#define PODS CHOICES_OF("pod", "matches")
#define OOM_KILLS CHOICES_OF("pod", "last_heaps WHERE ended = '" ENDED_BY_OOM_KILL "'")
#define MATCHES "SELECT d.version, d.zone, p.pod, p.start, p.max_age" OF_ONE_SERVICE
#define LAST_HEAPS "SELECT p.pod, p.start, " ENDED " AS ended" OF_ONE_SERVICE_AND_TYPE(":heap") " AND " HAS_ENDED
#define ANY(rows) "json(iif(EXISTS (SELECT 1 FROM " rows "), 'true', 'false'))"
#define HAS_AGES ANY("matches WHERE max_age >= 0")
#define HAS_LAST_HEAPS ANY("last_heaps")

bool store_choices(sqlite3 *db, const struct selection *selection, struct buffer *out, struct error *err) {
    static const char query[] =
        "WITH matches AS (" MATCHES "), last_heaps AS (" LAST_HEAPS ")"
        " SELECT json_object('versions', " VERSIONS ", 'zones', " ZONES ", 'pods', " PODS ","
        " 'oomKills', " OOM_KILLS ", 'hasAges', " HAS_AGES ", 'hasLastHeaps', " HAS_LAST_HEAPS ")";
    AUTO(sql_release) struct sql sql = select_by(db, query, selection, err);
    sql_bind_number(&sql, ":heap", api_type_find(profile_type_name(PROFILE_HEAP)));
    sql_bind_number(&sql, ":most", STORE_MAX_CHOICES);
    return append_result(&sql, out);
}
