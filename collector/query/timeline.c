/* The totals of one service's profiles over time. Each step keeps its largest, so that no spike is smoothed away. */
#include <sys/param.h>

#include "collector/query/plan.h"
#include "collector/query/usage.h"
#include "collector/store/points.h"

enum { DEFAULT_STEPS = 300 };

struct step {
    int64_t profiles, max_time;
    double sum, max;
};

struct timeline {
    int64_t from, step;
    bool is_snapshot;
    struct step *steps;
};

static void add_point(void *context, UNUSED int64_t deployment, const struct point *point) {
    struct timeline *timeline = context;
    struct step *step = &timeline->steps[(point->start - timeline->from) / timeline->step];
    double level = usage_level(point, timeline->is_snapshot);
    if (!step->profiles++ || level > step->max) {
        step->max = level;
        step->max_time = point->start;
    }
    step->sum += level;
}

static void write_points(struct json_writer *json, const struct timeline *timeline, int64_t count) {
    json_begin_array(json, "points");
    for (int64_t i = 0; i < count; i++) {
        const struct step *step = &timeline->steps[i];
        if (!step->profiles)
            continue;
        json_begin_object(json, NULL);
        json_write_integer(json, "time", (timeline->from + i * timeline->step) / MILLISECOND);
        json_write_integer(json, "profiles", step->profiles);
        json_write_integer(json, "mean", usage_round(step->sum / (double)step->profiles));
        json_write_integer(json, "max", usage_round(step->max));
        json_write_integer(json, "maxTime", step->max_time / MILLISECOND);
        json_end_object(json);
    }
    json_end_array(json);
}

static bool write_releases(struct json_writer *json, sqlite3 *db, const struct selection *selection,
                           struct error *err) {
    AUTO(sql_release) struct sql releases = points_select_releases(db, selection, err);
    json_begin_array(json, "releases");
    while (sql_step(&releases)) {
        json_begin_object(json, NULL);
        json_write_text(json, "version", sql_text(&releases, 0));
        json_write_integer(json, "time", sql_integer(&releases, 1) / MILLISECOND);
        json_end_object(json);
    }
    json_end_array(json);
    return !releases.failed;
}

static bool write_sums(struct json_writer *json, sqlite3 *db, const struct selection *selection, struct error *err) {
    const struct query plain = {.selection = *selection, .heaviest = 100};
    AUTO(query_plan_release) struct query_plan plan = {0};
    if (!query_plan_make(db, &plain, PLAN_COARSEST, &plan, err))
        return false;
    plan.parts.is_widened = false; /* the totals outlast the single profiles */
    query_plan_write_sums(json, &plan);
    return true;
}

bool query_timeline(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err) {
    struct selection selection = query->selection;
    selection.by_age = false;
    struct points_extent extent;
    if (!points_find_extent(db, &selection, &extent, err))
        return false;
    int64_t from = query->asked_from >= 0 ? query->asked_from : extent.first / MILLISECOND * MILLISECOND;
    int64_t to = MAX(from, query->has_to ? selection.to : (extent.last / MILLISECOND + 1) * MILLISECOND);
    selection.from = MAX(selection.from, from);
    selection.to = to;
    int64_t count = query->steps ?: DEFAULT_STEPS;
    AUTO(release_memory) struct step *steps = calloc((size_t)count, sizeof *steps);
    struct timeline timeline = {from, usage_step(to - from, count), api_type_is_snapshot(selection.type), steps};
    if (!steps)
        return error_no_memory(err);
    if (!points_visit(db, &selection, &extent, add_point, &timeline, err))
        return false;
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_write_text(&json, "unit", extent.unit);
    json_write_integer(&json, "from", from / MILLISECOND);
    json_write_integer(&json, "to", to / MILLISECOND);
    json_write_integer(&json, "step", timeline.step / MILLISECOND);
    write_points(&json, &timeline, count);
    bool is_written = write_releases(&json, db, &selection, err) && write_sums(&json, db, &selection, err);
    json_end_object(&json);
    return is_written;
}
