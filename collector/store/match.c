#include "collector/store/match.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "collector/store/select.h"

/* The first columns of each query here. */
enum { ID, FIRST, LAST, DURATION, TOTAL, PROFILES, UNIT, AGE, DEPLOYMENT, IS_FOLDED, GONE, FINER_GONE_UNTIL };
#define SINGLES "SELECT p.id, p.start, p.start, p.duration, p.total, 1, p.unit, min(p.max_age, 0x7fffffff)"
#define SUMS                                                                                                           \
    "SELECT s.id, s.first, s.last, s.duration, s.total, s.profiles, s.unit, -1, s.deployment, s.is_folded, s.gone"

void store_matches_release(struct store_matches *matches) {
    free(matches->items);
    table_release(&matches->units);
    *matches = (struct store_matches){0};
}

int64_t store_matches_count_profiles(const struct store_matches *matches) {
    int64_t count = 0;
    for (size_t i = 0; i < matches->count; i++)
        count += matches->items[i].profiles;
    return count;
}

static bool add_row(struct store_matches *out, const struct sql *row, bool is_sum) {
    if (out->count == STORE_MAX_MATCHES)
        return error_set(row->err, EFBIG, "more than the limit of %d profiles match: choose a shorter time range",
                         STORE_MAX_MATCHES);
    uint32_t unit = table_add(&out->units, sql_text(row, UNIT), strlen(sql_text(row, UNIT)), NULL);
    if (unit == TABLE_NONE || !array_reserve(&out->items, &out->capacity, out->count + 1, sizeof *out->items))
        return error_no_memory(row->err);
    out->items[out->count++] = (struct store_match){.id = sql_integer(row, ID),
                                                    .start = sql_integer(row, FIRST),
                                                    .last = sql_integer(row, LAST),
                                                    .duration = sql_integer(row, DURATION),
                                                    .total = sql_integer(row, TOTAL),
                                                    .profiles = (uint32_t)sql_integer(row, PROFILES),
                                                    .age = (int32_t)sql_integer(row, AGE),
                                                    .unit = unit,
                                                    .is_sum = is_sum};
    return true;
}

static bool add_singles(struct store_matches *out, struct sql *singles) {
    while (sql_step(singles))
        if (!add_row(out, singles, false))
            return false;
    return !singles->failed;
}

bool store_match(sqlite3 *db, const struct selection *selection, struct store_matches *out, struct error *err) {
    AUTO(sql_release) struct sql sql = select_by(db, SINGLES OF_ONE_SERVICE, selection, err);
    return add_singles(out, &sql);
}

/* ---- Covering ---- */

enum tier { DAYS, HOURS, SUMMED_SINGLES, TIER_COUNT };

struct cover {
    const struct selection *selection;
    enum store_grain grain;
    struct sql tiers[TIER_COUNT];
    struct store_matches *out;
};

static void release_cover(struct cover *cover) {
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        sql_release(&cover->tiers[tier]);
}

/* Aims the next tier's query at what the current sum holds of the time range. */
static void aim_within(struct sql *finer, const struct sql *sum, int64_t from, int64_t to) {
    sql_reset(finer);
    sql_bind_number(finer, ":deployment", sql_integer(sum, DEPLOYMENT));
    sql_bind_text(finer, ":unit", sql_text(sum, UNIT));
    sql_bind_number(finer, ":is_timed", sql_integer(sum, DURATION) > 0);
    sql_bind_number(finer, ":from", from);
    sql_bind_number(finer, ":to", to);
}

static bool add_tier(struct cover *cover, enum tier tier) {
    struct sql *rows = &cover->tiers[tier];
    struct store_matches *out = cover->out;
    if (tier == SUMMED_SINGLES)
        return add_singles(out, rows);
    while (sql_step(rows)) {
        int64_t first = sql_integer(rows, FIRST), end = sql_integer(rows, LAST) + 1;
        int64_t from = MAX(first, cover->selection->from), to = MIN(end, cover->selection->to);
        bool is_inside = from == first && to == end;
        if ((!is_inside || cover->grain == STORE_FINEST) && from > sql_integer(rows, FINER_GONE_UNTIL)) {
            aim_within(&cover->tiers[tier + 1], rows, from, to);
            if (!add_tier(cover, tier + 1))
                return false;
            continue;
        }
        if (!add_row(out, rows, true))
            return false;
        out->only_in_sums += sql_integer(rows, GONE);
        out->is_folded |= sql_integer(rows, IS_FOLDED) != 0;
        out->is_widened |= !is_inside;
    }
    return !rows->failed;
}

bool store_cover(sqlite3 *db, const struct selection *selection, enum store_grain grain, struct store_matches *out,
                 struct error *err) {
    static const char *const queries[TIER_COUNT] = {
        [DAYS] = SUMS ", s.hours_gone_until" DAYS_OF_ONE_SERVICE,
        [HOURS] = SUMS ", s.gone_until FROM sums s WHERE s.deployment = :deployment AND s.type = :type"
                       " AND s.unit = :unit AND s.is_timed = :is_timed AND" MEETS_RANGE(":hour"),
        [SUMMED_SINGLES] =
            SINGLES " FROM profiles p WHERE p.deployment = :deployment AND p.type = :type"
                    " AND p.start >= :from AND p.start < :to AND p.unit = :unit"
                    " AND (p.duration > 0) = :is_timed AND NOT EXISTS (SELECT 1 FROM unsummed u WHERE"
                    " (u.deployment, u.type, u.start, u.profile) = (p.deployment, p.type, p.start, p.id))",
    };
    struct selection plain = *selection;
    plain.pod = plain.ended = NULL;
    plain.by_age = false;
    AUTO(release_cover) struct cover cover = {.selection = &plain, .grain = grain, .out = out};
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        cover.tiers[tier] = select_by(db, queries[tier], &plain, err);
    AUTO(sql_release) struct sql unsummed = select_by(db, SINGLES UNSUMMED_OF_ONE_SERVICE, &plain, err);
    return add_tier(&cover, DAYS) && add_singles(out, &unsummed);
}

bool store_sums_until(sqlite3 *db, const struct selection *selection, int64_t *out, struct error *err) {
    AUTO(sql_release) struct sql sql = select_by(db, SUMS_UNTIL, selection, err);
    *out = sql_step(&sql) ? sql_integer(&sql, 0) : 0;
    return !sql.failed;
}
