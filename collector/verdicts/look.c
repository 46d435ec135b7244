#include "collector/verdicts/look.h"

#include <string.h>
#include <sys/param.h>

#include "common/statistics/report.h"

enum {
    EVERY_PROFILE_UNTIL = 60, /* after so many, it looks again when they have grown by a part in GROWTH_PARTS */
    GROWTH_PARTS = 10,
};

static bool has_grown(int64_t now, int64_t before) {
    return now > before && (now <= EVERY_PROFILE_UNTIL || now >= before + before / GROWTH_PARTS);
}

/* Whether so many profiles are worth another look, after the one that is kept. */
static bool is_due(const struct kept_verdict *kept, int64_t profiles, int64_t base_profiles) {
    return !kept->is_final &&
           (has_grown(profiles, kept->profiles) || has_grown(MIN(base_profiles, ASSESSMENT_MOST_OBSERVATIONS),
                                                             MIN(kept->base_profiles, ASSESSMENT_MOST_OBSERVATIONS)));
}

void looks_release(struct looks *looks) {
    kept_verdict_release(&looks->current.kept);
    buffer_release(&looks->current.pods);
    table_release(&looks->series);
    releases_release(&looks->releases);
}

/* ---- One release ---- */

/* A side whose names are still coming would differ in every function, so that is no verdict. */
static bool judge(struct looks *looks, sqlite3 *db, bool *found, struct error *err) {
    struct kept_verdict *kept = &looks->current.kept;
    struct query *query = &looks->query;
    query->selection = query->base = looks->current.release;
    query->base.version = buffer_text(&kept->base);
    query->names = looks->names;
    query->heaviest = 100;
    query->threshold = ASSESSMENT_DEFAULT_THRESHOLD;
    if (!query_run_with_names(db, query, query_verdict, &kept->reply, err))
        return false;
    AUTO(release_json) cJSON *reply = json_parse(kept->reply.data, kept->reply.length, err);
    if (!reply)
        return false;
    *found = !report_find_pending_names(reply);
    looks->has_put_off |= !*found;
    buffer_clear(&kept->verdict);
    return buffer_append_text(&kept->verdict, json_text(reply, "verdict", "")) || error_no_memory(err);
}

static bool find_pods(struct look *look, sqlite3 *db, struct error *err) {
    AUTO(sql_release) struct sql pods = store_select_pods(db, &look->release, LOOK_MOST_PODS, err);
    while (sql_step(&pods))
        buffer_append(&look->pods, sql_text(&pods, 0), strlen(sql_text(&pods, 0)) + 1);
    return !pods.failed && (!look->pods.failed || error_no_memory(err));
}

bool look_is_regressed(const struct look *look) {
    return strcmp(buffer_text(&look->kept.verdict), ruling_name(RULING_REGRESSED)) == 0;
}

static bool look_at_release(struct looks *looks, sqlite3 *db, uint32_t index, bool *found, struct error *err) {
    const struct releases *releases = &looks->releases;
    struct look *look = &looks->current;
    struct kept_verdict *kept = &look->kept;
    uint32_t base = releases_find_base(releases, index);
    look->release.version = releases_version(releases, index);
    buffer_clear(&look->pods);
    if (base == TABLE_NONE || !store_load_verdict(db, &look->release, kept, err))
        return base == TABLE_NONE;
    look->was_regressed = look_is_regressed(look);
    bool is_withdrawn = releases_is_withdrawn(releases, index, base);
    *found = kept->reply.length && kept->is_withdrawn != is_withdrawn;
    kept->is_withdrawn = is_withdrawn;
    const struct release *release = releases_at(releases, index);
    if (!is_due(kept, release->profiles, releases_at(releases, base)->profiles))
        return true;
    kept->first = release->first;
    kept->profiles = release->profiles;
    kept->base_profiles = releases_at(releases, base)->profiles;
    kept->is_final =
        release->last - release->first >= VERDICT_SPAN && release->profiles >= ASSESSMENT_MOST_OBSERVATIONS;
    buffer_clear(&kept->base);
    if (!buffer_append_text(&kept->base, releases_version(releases, base)))
        return error_no_memory(err);
    return judge(looks, db, found, err) &&
           (!(look->was_regressed || look_is_regressed(look)) || find_pods(look, db, err));
}

/* ---- A round ---- */

static bool is_judged_unasked(int64_t type) {
    return type == api_type_find(profile_type_name(PROFILE_CPU)) ||
           type == api_type_find(profile_type_name(PROFILE_HEAP));
}

static bool begin_round(struct looks *looks, sqlite3 *db, struct error *err) {
    int64_t latest;
    if (!sql_number(db, "SELECT max(id) FROM profiles", &latest, err))
        return false;
    table_release(&looks->series);
    looks->next_series = 0;
    /* A restore may have taken the ids back. */
    AUTO(sql_release) struct sql news = store_select_news(db, latest < looks->seen ? 0 : looks->seen, err);
    AUTO(buffer_release) struct buffer key = {0};
    while (sql_step(&news)) {
        buffer_clear(&key);
        buffer_printf(&key, "%c%s%c%s", (char)sql_integer(&news, 2), sql_text(&news, 0), '\0', sql_text(&news, 1));
        if (is_judged_unasked(sql_integer(&news, 2)) &&
            (key.failed || table_add(&looks->series, key.data, key.length, NULL) == TABLE_NONE))
            return error_no_memory(err);
    }
    looks->seen = news.failed ? looks->seen : latest;
    return !news.failed;
}

static bool begin_series(struct looks *looks, sqlite3 *db, struct error *err) {
    const char *key = table_key(&looks->series, looks->next_series++, NULL), *namespace = key + 1;
    looks->current.release = (struct selection){.namespace = namespace,
                                                .service = namespace + strlen(namespace) + 1,
                                                .type = (enum api_type)key[0],
                                                .from = MAX(clock_calendar() - looks->retention, 0),
                                                .to = INT64_MAX};
    releases_release(&looks->releases);
    looks->next_release = 0;
    return releases_load(db, &looks->current.release, &looks->releases, err);
}

static bool has_next_release(const struct looks *looks) {
    return looks->next_release < MIN(looks->releases.by_version.count, LOOK_NEWEST_RELEASES);
}

void looks_take_up_again(struct looks *looks) {
    if (looks->has_put_off)
        looks->seen = 0;
    looks->has_put_off = false;
}

bool looks_have_more(const struct looks *looks) {
    return has_next_release(looks) || looks->next_series < looks->series.count;
}

bool looks_take(struct looks *looks, sqlite3 *db, bool *found, struct error *err) {
    *found = false;
    if (!looks_have_more(looks) && !begin_round(looks, db, err))
        return false;
    while (!*found && !looks->query.is_unwanted && looks_have_more(looks)) {
        if (!(has_next_release(looks) ? look_at_release(looks, db, looks->next_release++, found, err)
                                      : begin_series(looks, db, err)))
            return error_wrap(err, "%.100s in %.100s", looks->current.release.service,
                              looks->current.release.namespace);
    }
    return true;
}
