/* Two selections, function by function, for `podprof diff` and the page. */
#include <errno.h>

#include "collector/query/sides.h"
#include "common/statistics/report.h"

static bool check_side(const struct sides *sides, enum side side, const char *name, struct error *err) {
    double whole = 0;
    for (uint32_t i = 0; i < sides->evidence.count; i++)
        whole += sides->evidence.observations[i].side == side ? sides->evidence.observations[i].whole : 0;
    if (!sides->walks[side].merged)
        return error_set(err, ENOENT, "%.200s: no profile matches", name);
    /* An empty side would pass any gate, or fail it, for no reason in the code. */
    return whole > 0 || error_set(err, EINVAL, "%.200s has no samples", name);
}

bool query_comparison(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err) {
    const char *const names[SIDE_COUNT] = {query->base.version ?: "the baseline",
                                           query->selection.version ?: "the selection"};
    AUTO(sides_release) struct sides sides = {0};
    AUTO(comparison_release) struct comparison comparison = {0};
    if (!sides_plan(&sides, db, query, NULL, err))
        return false;
    for (enum side side = 0; side < SIDE_COUNT && query->prefers_singles; side++)
        if (sides.walks[side].plan.parts.is_folded)
            pick_singles(&sides.walks[side].plan.parts, JUDGEMENT_FEWEST_TO_PASS);
    if (!sides_read(&sides, err) || !check_side(&sides, SIDE_BASE, names[SIDE_BASE], err) ||
        !check_side(&sides, SIDE_NEW, names[SIDE_NEW], err) ||
        !comparison_make(&comparison, &sides.evidence, query->scale, err))
        return false;
    sides.is_rate &= query->scale == SCALE_TIME || query->scale == SCALE_SHARE;
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    sides_write(&json, &sides);
    report_comparison(&json, &comparison, names);
    json_end_object(&json);
    return true;
}
