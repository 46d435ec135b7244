#include "collector/query/fleet.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "collector/store/read.h"
#include "common/json_writer.h"

enum { DEFAULT_STEPS = 30 };

struct fleet_range fleet_range_of(const struct query *query) {
    int64_t to = query->has_to ? query->selection.to : (clock_calendar() / MILLISECOND + 1) * MILLISECOND;
    int64_t from = query->asked_from >= 0 ? query->asked_from : MAX(to - HOUR, 0);
    return (struct fleet_range){from, MAX(from, to)};
}

struct selection fleet_select(const struct query *query, struct fleet_range range, const struct sql *service,
                              enum api_type type) {
    return (struct selection){.namespace = sql_text(service, 0),
                              .service = sql_text(service, 1),
                              .type = type,
                              .from = MAX(range.from, query->selection.from),
                              .to = range.to};
}

bool fleet_measure(sqlite3 *db, const struct selection *selection, struct service_usage *usage, struct error *err) {
    struct points_extent extent;
    if (!points_find_extent(db, selection, &extent, err))
        return false;
    bool is_snapshot = api_type_is_snapshot(selection->type);
    usage_begin(usage, extent.first, extent.last, is_snapshot);
    bool is_comparable = !*extent.unit || strcmp(extent.unit, is_snapshot ? "bytes" : "nanoseconds") == 0;
    if (!extent.last || !is_comparable || !(is_snapshot || extent.needs_duration))
        return true;
    if (!points_visit(db, selection, &extent, usage_add, usage, err))
        return false;
    usage_end(usage);
    return true;
}

static void write_usage(struct json_writer *json, const char *key, const struct service_usage *usage,
                        struct fleet_range range, int64_t step) {
    struct usage_slot whole = usage_mean(usage, range.from, range.to);
    if (!whole.count)
        return;
    json_begin_object(json, key);
    json_write_integer(json, "amount", usage_round(whole.level));
    json_write_integer(json, "replicas", usage_round(whole.replicas));
    json_begin_array(json, "trend");
    for (int64_t done = 0, span = range.to - range.from; done < span; done += MIN(step, span - done)) {
        struct usage_slot part = usage_mean(usage, range.from + done, range.from + done + MIN(step, span - done));
        if (part.count)
            json_write_integer(json, NULL, usage_round(part.level));
        else
            json_write_json(json, NULL, "null");
    }
    json_end_array(json);
    json_end_object(json);
}

bool query_fleet(sqlite3 *db, const struct query *query, struct buffer *out, struct error *err) {
    static const enum profile_type types[] = {PROFILE_CPU, PROFILE_HEAP};
    struct fleet_range range = fleet_range_of(query);
    int64_t step = usage_step(range.to - range.from, query->steps ?: DEFAULT_STEPS);
    AUTO(release_memory) struct service_usage *usage = malloc(sizeof *usage);
    if (!usage)
        return error_no_memory(err);
    AUTO(sql_release) struct sql services = store_select_services(db, &query->selection, err);
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_write_integer(&json, "from", range.from / MILLISECOND);
    json_write_integer(&json, "to", range.to / MILLISECOND);
    json_write_integer(&json, "step", step / MILLISECOND);
    json_begin_array(&json, "services");
    while (sql_step(&services)) {
        if (query->is_unwanted)
            return error_set(err, EAGAIN, "the query was given up");
        json_begin_object(&json, NULL);
        json_write_text(&json, "namespace", sql_text(&services, 0));
        json_write_text(&json, "service", sql_text(&services, 1));
        for (size_t i = 0; i < COUNT_OF(types); i++) {
            const char *name = profile_type_name(types[i]);
            const struct selection selection = fleet_select(query, range, &services, api_type_find(name));
            if (!fleet_measure(db, &selection, usage, err))
                return false;
            write_usage(&json, name, usage, range, step);
        }
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    return !services.failed;
}
