#include "collector/store/evict.h"

#include "collector/store/sums.h"

#define LONGEST_TURN (250 * MILLISECOND)
enum {
    LEAST_SHARE_OF_SINGLES = 8,     /* one part in this many, while there are hours to take */
    HASTY_BATCH_BYTES = 512 * 1024, /* an upload waits for it */
};

/* The oldest of each kind in one namespace; 0 where there is none. */
struct candidates {
    int64_t single, hour, day;
    bool are_singles_many, has_hour_no_singles;
};

static bool find_candidates(sqlite3 *db, int64_t spared, struct candidates *out, struct error *err) {
    AUTO(sql_release)
    struct sql sql = store_about_series(
        db,
        "SELECT (SELECT id FROM profiles WHERE owner = h.owner AND id != :spared ORDER BY start) AS single, hour.id,"
        " (SELECT id FROM sums WHERE owner = h.owner AND width = :day ORDER BY start) AS day,"
        " h.size > (h.size + h.sums_size) / :share, hour.gone = hour.profiles"
        " OR hour.last < (SELECT min(start) FROM profiles WHERE owner = h.owner)" /* the rest have expired */
        " FROM (SELECT * FROM holdings ORDER BY size + sums_size DESC LIMIT -1) h LEFT JOIN sums hour"
        " ON hour.id = (SELECT id FROM sums WHERE owner = h.owner AND width = :hour ORDER BY start)"
        " WHERE coalesce(single, hour.id, day) ORDER BY h.size + h.sums_size DESC LIMIT 1",
        (struct series){0}, err);
    sql_bind_number(&sql, ":spared", spared);
    sql_bind_number(&sql, ":share", LEAST_SHARE_OF_SINGLES);
    *out = (struct candidates){0};
    if (sql_step(&sql))
        *out = (struct candidates){sql_integer(&sql, 0), sql_integer(&sql, 1), sql_integer(&sql, 2),
                                   sql_integer(&sql, 3), sql_integer(&sql, 4)};
    return !sql.failed;
}

static bool run_for(sqlite3 *db, const char *statement, int64_t id, struct error *err) {
    AUTO(sql_release) struct sql sql = store_about_series(db, statement, (struct series){0}, err);
    sql_bind_number(&sql, ":id", id);
    return sql_finish(&sql);
}

/* One that is not summed yet is only summed, and goes in a later step. */
static bool evict_single(struct store_writer *store, int64_t id, int64_t spared, struct evictions *out,
                         struct error *err) {
    AUTO(sql_release)
    struct sql waiting = sql_prepare(store->db,
                                     "SELECT deployment, type FROM unsummed WHERE (deployment, type, start, profile) ="
                                     " (SELECT deployment, type, start, id FROM profiles WHERE id = :id)",
                                     err);
    sql_bind_number(&waiting, ":id", id);
    if (sql_step(&waiting)) {
        const struct series series = {sql_integer(&waiting, 0), sql_integer(&waiting, 1)};
        sql_reset(&waiting);
        return sums_add_batch(store, series, spared, HASTY_BATCH_BYTES, err);
    }
    out->profiles++;
    return !waiting.failed && sums_lose_single(store, id, err) &&
           run_for(store->db, "DELETE FROM profiles WHERE id = :id", id, err);
}

static bool evict_hour(sqlite3 *db, int64_t id, struct evictions *out, struct error *err) {
    out->hours++;
    return run_for(db,
                   "UPDATE sums SET hours_gone_until = max(hours_gone_until, (SELECT last FROM sums WHERE id = :id))"
                   " WHERE (deployment, type, width, start, unit, is_timed) = (SELECT deployment, type, :day,"
                   " start / :day * :day, unit, is_timed FROM sums WHERE id = :id)",
                   id, err) &&
           run_for(db, "DELETE FROM sums WHERE id = :id", id, err);
}

static bool evict_one(struct store_writer *store, const struct candidates *oldest, int64_t spared,
                      struct evictions *out, struct error *err) {
    bool is_hours_turn = oldest->hour && oldest->has_hour_no_singles && !oldest->are_singles_many;
    if (oldest->single && !is_hours_turn)
        return evict_single(store, oldest->single, spared, out, err);
    if (oldest->hour)
        return evict_hour(store->db, oldest->hour, out, err);
    out->days++;
    return run_for(store->db, "DELETE FROM sums WHERE id = :id", oldest->day, err);
}

bool evict_until_fits(struct store_writer *store, int64_t spared, struct evictions *out, struct error *err) {
    for (int64_t deadline = clock_steady() + LONGEST_TURN; store_measure(store, err);) {
        if (store->bytes <= store->limits.max_bytes || (out->has_more = clock_steady() > deadline))
            return true;
        struct candidates oldest;
        if (!find_candidates(store->db, spared, &oldest, err))
            return false;
        if (!oldest.single && !oldest.hour && !oldest.day)
            return true;
        if (!evict_one(store, &oldest, spared, out, err))
            return false;
    }
    return false;
}

void evictions_count(struct store_writer *store, const struct evictions *evictions) {
    store->evicted += evictions->profiles;
    store->evicted_hours += evictions->hours;
    store->evicted_days += evictions->days;
}
