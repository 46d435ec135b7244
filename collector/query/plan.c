#include "collector/query/plan.h"

#include "collector/query/pick.h"
#include "collector/store/select.h"

void query_plan_release(struct query_plan *plan) {
    store_matches_release(&plan->parts);
}

static bool find_parts(sqlite3 *db, const struct query *query, enum plan_grain grain, struct query_plan *plan,
                       struct error *err) {
    const struct selection *selection = &query->selection;
    struct store_matches *parts = &plan->parts;
    bool needs_singles = select_needs_singles(selection) || query->limit || query->heaviest < 100;
    enum store_grain of_store = grain == PLAN_FINEST && !needs_singles ? STORE_FINEST : STORE_COARSEST;
    if (!store_sums_until(db, selection, &plan->sums_until, err) || !store_cover(db, selection, of_store, parts, err))
        return false;
    bool can_be_singles = !parts->only_in_sums && store_matches_count_profiles(parts) <= QUERY_FEW_PROFILES;
    if (!needs_singles && !(can_be_singles && (grain == PLAN_FEW_SINGLES || parts->is_folded)))
        return true;
    plan->ruled_out = parts->only_in_sums;
    store_matches_release(parts);
    return store_match(db, selection, parts, err);
}

bool query_plan_make(sqlite3 *db, const struct query *query, enum plan_grain grain, struct query_plan *plan,
                     struct error *err) {
    if (!find_parts(db, query, grain, plan, err))
        return false;
    bool are_snapshots = api_type_is_snapshot(query->selection.type);
    plan->untimed = are_snapshots ? 0 : pick_timed(&plan->parts);
    pick_heaviest(&plan->parts, query->heaviest, are_snapshots);
    plan->matched = store_matches_count_profiles(&plan->parts);
    pick_evenly(&plan->parts, query->limit ? (size_t)query->limit : SIZE_MAX);
    return true;
}

void query_plan_write_sums(struct json_writer *json, const struct query_plan *plan) {
    json_begin_object(json, "sums");
    json_write_integer(json, "until", plan->sums_until / MILLISECOND);
    json_write_integer(json, "profiles", plan->parts.only_in_sums);
    json_write_integer(json, "ruledOut", plan->ruled_out);
    json_write_flag(json, "isWidened", plan->parts.is_widened);
    json_end_object(json);
}
