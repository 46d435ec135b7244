/* Two selections, function by function, for `podprof diff` and the page. */
#include "collector/query/sides.h"
#include "common/statistics/report.h"

bool query_comparison(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err) {
    const char *const names[SIDE_COUNT] = {query->base.version ?: "the baseline",
                                           query->selection.version ?: "the selection"};
    AUTO(sides_release) struct sides sides = {0};
    AUTO(comparison_release) struct comparison comparison = {0};
    if (!sides_plan(&sides, db, query, NULL, err))
        return false;
    for (enum side side = 0; side < SIDE_COUNT && query->prefers_singles; side++)
        if (sides.walks[side].plan.parts.is_folded)
            pick_singles(&sides.walks[side].plan.parts, ASSESSMENT_FEWEST_TO_PASS);
    if (!sides_read(&sides, err))
        return false;
    bool has_samples = evidence_whole(&sides.evidence, SIDE_BASE) > 0 && evidence_whole(&sides.evidence, SIDE_NEW) > 0;
    if (has_samples && !comparison_make(&comparison, &sides.evidence, query->scale, err))
        return false;
    sides.is_rate &= query->scale == SCALE_TIME;
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    sides_write(&json, &sides);
    if (has_samples)
        report_comparison(&json, &comparison, names, QUERY_MAX_NAMES_BYTES);
    json_end_object(&json);
    return true;
}
