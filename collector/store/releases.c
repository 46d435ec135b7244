#include "collector/store/releases.h"

#include <string.h>

#include "collector/store/select.h"

#define LONGEST_SILENCE (900 * SECOND) /* of a release that still runs */
#define HANDOVER (180 * SECOND)        /* from one release's last profile to the next one's first */

bool releases_load(sqlite3 *db, const struct selection *selection, struct releases *out, struct error *err) {
    static const char query[] =
        "SELECT version, sum(profiles), min(first), max(last) FROM ("
        " SELECT d.id, d.version, s.profiles, s.first, s.last" DAYS_OF_ONE_SERVICE " UNION ALL"
        " SELECT d.id, d.version, 1, p.start, p.start" UNSUMMED_OF_ONE_SERVICE
        ") WHERE version != '' GROUP BY version ORDER BY min(first) DESC, min(id) DESC LIMIT :most";
    const struct selection all = {.project = selection->project,
                                  .namespace = selection->namespace,
                                  .service = selection->service,
                                  .readable = selection->readable,
                                  .type = selection->type,
                                  .from = selection->from,
                                  .to = selection->to};
    AUTO(sql_release) struct sql sql = select_by(db, query, &all, err);
    sql_bind_number(&sql, ":most", STORE_MAX_RELEASES);
    out->by_version.value_size = sizeof(struct release);
    while (sql_step(&sql)) {
        uint32_t index = table_add(&out->by_version, sql_text(&sql, 0), strlen(sql_text(&sql, 0)), NULL);
        if (index == TABLE_NONE)
            return error_no_memory(err);
        *(struct release *)table_value(&out->by_version, index) =
            (struct release){sql_integer(&sql, 1), sql_integer(&sql, 2), sql_integer(&sql, 3)};
    }
    return !sql.failed;
}

void releases_release(struct releases *releases) {
    table_release(&releases->by_version);
}

const char *releases_version(const struct releases *releases, uint32_t index) {
    return table_key(&releases->by_version, index, NULL);
}

const struct release *releases_at(const struct releases *releases, uint32_t index) {
    return table_value(&releases->by_version, index);
}

uint32_t releases_find(const struct releases *releases, const char *version) {
    return table_find(&releases->by_version, version, strlen(version));
}

/* Whether it had stopped by then, and an older one had gone on after it. */
static bool was_rolled_back(const struct releases *releases, uint32_t index, int64_t time) {
    int64_t last = releases_at(releases, index)->last;
    for (uint32_t older = index + 1; last < time - HANDOVER && older < releases->by_version.count; older++)
        if (releases_at(releases, older)->last > last + HANDOVER)
            return true;
    return false;
}

uint32_t releases_find_base(const struct releases *releases, uint32_t index) {
    uint32_t last_to_stop = TABLE_NONE;
    for (uint32_t older = index + 1; older < releases->by_version.count; older++) {
        int64_t last = releases_at(releases, older)->last, birth = releases_at(releases, index)->first;
        if (last >= birth - LONGEST_SILENCE && !was_rolled_back(releases, older, birth))
            return older;
        if (last_to_stop == TABLE_NONE || last > releases_at(releases, last_to_stop)->last)
            last_to_stop = older;
    }
    return last_to_stop;
}

bool releases_is_withdrawn(const struct releases *releases, uint32_t index, uint32_t base) {
    return releases_at(releases, base)->last > releases_at(releases, index)->last + LONGEST_SILENCE;
}

/* ---- Verdicts ---- */

void kept_verdict_release(struct kept_verdict *kept) {
    buffer_release(&kept->base);
    buffer_release(&kept->verdict);
    buffer_release(&kept->reply);
    *kept = (struct kept_verdict){0};
}

bool store_load_verdict(sqlite3 *db, const struct selection *selection, struct kept_verdict *out, struct error *err) {
    AUTO(sql_release)
    struct sql sql = select_by(db,
                               "SELECT base, verdict, reply, first, profiles, base_profiles, is_final, is_withdrawn"
                               " FROM verdicts WHERE (namespace, service, type, version) ="
                               " (:namespace, :service, :type, :version)",
                               selection, err);
    kept_verdict_release(out);
    if (!sql_step(&sql))
        return !sql.failed;
    *out = (struct kept_verdict){.first = sql_integer(&sql, 3),
                                 .profiles = sql_integer(&sql, 4),
                                 .base_profiles = sql_integer(&sql, 5),
                                 .is_final = sql_integer(&sql, 6),
                                 .is_withdrawn = sql_integer(&sql, 7)};
    return (buffer_append_text(&out->base, sql_text(&sql, 0)) && buffer_append_text(&out->verdict, sql_text(&sql, 1)) &&
            buffer_append_text(&out->reply, sql_text(&sql, 2))) ||
           error_no_memory(err);
}

bool store_save_verdict(sqlite3 *db, const struct selection *selection, const struct kept_verdict *kept,
                        struct error *err) {
    AUTO(sql_release)
    struct sql sql = select_by(db,
                               "REPLACE INTO verdicts VALUES (:namespace, :service, :type, :version, :base, :first,"
                               " :profiles, :base_profiles, :verdict, :is_final, :is_withdrawn, :reply)",
                               selection, err);
    sql_bind_text(&sql, ":base", buffer_text(&kept->base));
    sql_bind_text(&sql, ":verdict", buffer_text(&kept->verdict));
    sql_bind_text(&sql, ":reply", buffer_text(&kept->reply));
    sql_bind_number(&sql, ":first", kept->first);
    sql_bind_number(&sql, ":profiles", kept->profiles);
    sql_bind_number(&sql, ":base_profiles", kept->base_profiles);
    sql_bind_number(&sql, ":is_final", kept->is_final);
    sql_bind_number(&sql, ":is_withdrawn", kept->is_withdrawn);
    return sql_finish(&sql);
}

struct sql store_select_current_verdicts(sqlite3 *db, struct error *err) {
    /* Beside max(), SQLite takes the other columns from the same row. */
    return sql_prepare(db,
                       "SELECT namespace, service, type, version, verdict FROM"
                       " (SELECT namespace, service, type, version, verdict, is_withdrawn, max(first) FROM verdicts"
                       " GROUP BY 1, 2, 3) WHERE NOT is_withdrawn",
                       err);
}

struct sql store_select_news(sqlite3 *db, int64_t after, struct error *err) {
    struct sql sql = sql_prepare(db,
                                 after ? "SELECT DISTINCT namespace, service, type FROM profiles p"
                                         " CROSS JOIN deployments d ON d.id = p.deployment WHERE p.id > :after"
                                       : "SELECT namespace, service, type FROM latest",
                                 err);
    sql_bind_number(&sql, ":after", after);
    return sql;
}

struct sql store_select_pods(sqlite3 *db, const struct selection *selection, int64_t most, struct error *err) {
    struct sql sql = select_by(
        db, "SELECT p.pod" OF_ONE_SERVICE " AND p.pod != '' GROUP BY 1 ORDER BY max(p.start) DESC LIMIT :most",
        selection, err);
    sql_bind_number(&sql, ":most", most);
    return sql;
}
