/* Releases: which profiles stand for one and for its base, and the verdict on them. */
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "collector/query/sides.h"
#include "collector/store/releases.h"
#include "common/statistics/report.h"

enum {
    FEWEST_OF_BASE = 120, /* profiles, if it has so many */
    ENOUGH_SINGLES = 20,  /* to do without sums, which know no pods and may be folded */
};

static bool find_version(const struct releases *releases, const struct selection *selection, const char *version,
                         uint32_t *index, struct error *err) {
    *index = version ? releases_find(releases, version) : releases->by_version.count ? 0 : TABLE_NONE;
    return *index != TABLE_NONE ||
           error_set(err, ENOENT, "%.200s has no %s profiles of %s%.200s", selection->service,
                     api_type_short_name(selection->type), version ? "version " : "any version", version ?: "");
}

static bool choose_releases(const struct releases *releases, const struct query *query, uint32_t chosen[SIDE_COUNT],
                            struct error *err) {
    if (!find_version(releases, &query->selection, query->selection.version, &chosen[SIDE_NEW], err))
        return false;
    if (query->base.version)
        return find_version(releases, &query->selection, query->base.version, &chosen[SIDE_BASE], err);
    chosen[SIDE_BASE] = releases_find_base(releases, chosen[SIDE_NEW]);
    return chosen[SIDE_BASE] != TABLE_NONE ||
           error_set(err, ENOENT, "%.200s has no version before %.200s to compare it with", query->selection.service,
                     releases_version(releases, chosen[SIDE_NEW]));
}

/* A release is judged by its first day, against the base's profiles that are nearest in time, or for a heap in age. */
static void choose_profiles(struct sides *sides, bool by_age) {
    struct store_matches *base = &sides->walks[SIDE_BASE].plan.parts, *new = &sides->walks[SIDE_NEW].plan.parts;
    double birth = (double)sides->births[SIDE_NEW] / SECOND;
    pick_nearest(new, (struct pick_span){birth, .to = birth + (double)VERDICT_SPAN / SECOND},
                 ASSESSMENT_MOST_OBSERVATIONS);
    pick_singles(new, ENOUGH_SINGLES);
    struct pick_span span = {INFINITY, -INFINITY, by_age, sides->births[SIDE_NEW]};
    for (size_t i = 0; i < new->count; i++) {
        span.from = MIN(span.from, pick_place(&new->items[i], &span));
        span.to = MAX(span.to, pick_place(&new->items[i], &span));
    }
    span.birth = sides->births[SIDE_BASE];
    pick_nearest(base, span, MAX(store_matches_count_profiles(new), FEWEST_OF_BASE));
    if (!by_age) /* where the base's young heaps may be only in sums */
        pick_singles(base, ENOUGH_SINGLES);
}

static enum scale scale_of(enum api_type type) {
    if (!api_type_is_snapshot(type))
        return SCALE_WORK;
    return type == api_type_find(profile_type_name(PROFILE_THREADS)) ? SCALE_TIME : SCALE_AGE;
}

bool query_verdict(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err) {
    AUTO(releases_release) struct releases releases = {0};
    uint32_t chosen[SIDE_COUNT];
    if (!releases_load(db, &query->selection, &releases, err) || !choose_releases(&releases, query, chosen, err))
        return false;
    const char *const versions[SIDE_COUNT] = {releases_version(&releases, chosen[SIDE_BASE]),
                                              releases_version(&releases, chosen[SIDE_NEW])};
    AUTO(sides_release) struct sides sides = {0};
    if (!sides_plan(&sides, db, query, versions, err))
        return false;
    enum scale scale = scale_of(query->selection.type);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        sides.births[side] = releases_at(&releases, chosen[side])->first;
    choose_profiles(&sides, scale == SCALE_AGE);
    AUTO(assessment_release) struct assessment assessment = {0};
    if (!sides_read(&sides, err) || !assessment_make(&assessment, &sides.evidence, scale, query->threshold, err))
        return false;
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_write_text(&json, "namespace", query->selection.namespace);
    json_write_text(&json, "service", query->selection.service);
    json_write_text(&json, "type", api_type_short_name(query->selection.type));
    report_assessment(&json, &assessment, versions);
    sides_write(&json, &sides);
    json_end_object(&json);
    return true;
}

bool query_releases(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err) {
    AUTO(releases_release) struct releases releases = {0};
    AUTO(kept_verdict_release) struct kept_verdict kept = {0};
    struct selection selection = query->selection;
    if (!releases_load(db, &selection, &releases, err))
        return false;
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "releases");
    for (uint32_t i = 0; i < MIN(releases.by_version.count, query->limit ?: STORE_MAX_RELEASES); i++) {
        const struct release *release = releases_at(&releases, i);
        uint32_t base = releases_find_base(&releases, i);
        selection.version = releases_version(&releases, i);
        if (!store_load_verdict(db, &selection, &kept, err))
            return false;
        json_begin_object(&json, NULL);
        json_write_text(&json, "version", selection.version);
        json_write_integer(&json, "profiles", release->profiles);
        json_write_integer(&json, "first", release->first / MILLISECOND);
        json_write_integer(&json, "last", release->last / MILLISECOND);
        if (kept.base.length || base != TABLE_NONE)
            json_write_text(&json, "base", kept.base.length ? kept.base.data : releases_version(&releases, base));
        if (kept.reply.length)
            json_write_json(&json, "judged", kept.reply.data);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    return true;
}
