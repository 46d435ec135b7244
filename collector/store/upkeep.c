#include "collector/store/upkeep.h"

#include "collector/store/evict.h"
#include "collector/store/sums.h"
#include "collector/store/terms.h"

#define LONGEST_TURN (100 * MILLISECOND)
enum { EXPIRY_BATCH = 200 };

static bool remove_rows(struct store_writer *store, const char *statement, int64_t now, int64_t *count,
                        struct error *err) {
    AUTO(sql_release) struct sql sql = store_about_series(store->db, statement, (struct series){0}, err);
    sql_bind_number(&sql, ":now", now);
    sql_bind_number(&sql, ":oldest", now - store->limits.retention);
    sql_bind_number(&sql, ":batch", EXPIRY_BATCH);
    bool is_done = sql_finish(&sql);
    *count = sqlite3_changes(store->db);
    return is_done;
}

/* A sum stays until its last profile is too old. Queries start no earlier than the retention. */
static bool expire(struct store_writer *store, int64_t now, int64_t *profiles, bool *more, struct error *err) {
    int64_t sums;
    if (!remove_rows(store,
                     "DELETE FROM profiles WHERE id IN (SELECT id FROM profiles WHERE start < :oldest LIMIT :batch)",
                     now, profiles, err) ||
        !remove_rows(store,
                     "DELETE FROM sums WHERE id IN (SELECT s.id FROM holdings h CROSS JOIN sums s ON s.owner = h.owner"
                     " WHERE s.width IN (:hour, :day) AND s.start < :oldest AND s.last < :oldest LIMIT :batch)",
                     now, &sums, err))
        return false;
    *more |= *profiles == EXPIRY_BATCH || sums == EXPIRY_BATCH;
    return true;
}

static bool remove_unused(struct store_writer *store, int64_t now, struct error *err) {
    static const char *const statements[] = {
        /* A deployment stays while it counts against the quota, or an agent may hold one of its names. */
        "DELETE FROM deployments WHERE seen < :now - 2 * :day"
        " AND NOT EXISTS (SELECT 1 FROM sums WHERE deployment = deployments.id)"
        " AND NOT EXISTS (SELECT 1 FROM profiles WHERE deployment = deployments.id)",
        "DELETE FROM latest AS l WHERE NOT EXISTS (SELECT 1 FROM deployments d"
        " WHERE d.namespace = l.namespace AND d.service = l.service"
        " AND (EXISTS (SELECT 1 FROM sums WHERE deployment = d.id AND type = l.type)"
        " OR EXISTS (SELECT 1 FROM profiles WHERE deployment = d.id AND type = l.type)))",
        "DELETE FROM verdicts AS v WHERE NOT EXISTS (SELECT 1 FROM deployments d"
        " WHERE d.namespace = v.namespace AND d.service = v.service AND d.version = v.version)",
        "DELETE FROM holdings WHERE NOT EXISTS (SELECT 1 FROM sums WHERE owner = holdings.owner)"
        " AND NOT EXISTS (SELECT 1 FROM profiles WHERE owner = holdings.owner)",
    };
    for (size_t i = 0; i < COUNT_OF(statements); i++)
        if (!remove_rows(store, statements[i], now, &(int64_t){0}, err))
            return false;
    return true;
}

/* Uploads reuse free pages. The file shrinks only when it is larger than the cap, which has then been lowered. */
static bool shrink(struct store_writer *store, bool *more, struct error *err) {
    int64_t file_bytes;
    if (!sql_number(store->db, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", &file_bytes,
                    err))
        return false;
    bool is_too_large = file_bytes > store->limits.max_bytes && file_bytes > store->bytes;
    *more |= is_too_large;
    return !is_too_large || sql_run(store->db, "PRAGMA incremental_vacuum(1000)", err);
}

static bool make_room(struct store_writer *store, int64_t now, bool *more, struct error *err) {
    int64_t expired = 0;
    struct evictions evictions = {0};
    if (!sql_run(store->db, "BEGIN IMMEDIATE", err))
        return false;
    bool is_done = terms_sweep(store->db, more, err) && expire(store, now, &expired, more, err) &&
                   evict_until_fits(store, 0, &evictions, err) && shrink(store, more, err);
    *more |= evictions.has_more;
    if (!sql_end_transaction(store->db, is_done && (*more || remove_unused(store, now, err)), err))
        return false;
    store->expired += expired;
    evictions_count(store, &evictions);
    return true;
}

static bool sum_for_a_turn(struct store_writer *store, int64_t now, bool *more, struct error *err) {
    if (!sql_run(store->db, "BEGIN IMMEDIATE", err))
        return false;
    bool is_fine, did = false;
    int64_t deadline = clock_steady() + LONGEST_TURN;
    do
        is_fine = sums_do_next(store, now, &did, err);
    while (is_fine && did && clock_steady() < deadline);
    if (!sql_end_transaction(store->db, is_fine, err))
        return false;
    *more |= did;
    return true;
}

bool store_count_unmigrated(struct store_writer *store, struct error *err) {
    int64_t count;
    if (!sql_number(store->db, "SELECT count(*) FROM unsummed WHERE NOT arrived", &count, err))
        return false;
    store->unmigrated = count;
    return true;
}

/* Room comes first, and in a transaction of its own: on a full disk, it is what lets the summing go on. */
bool store_keep_up(struct store_writer *store, int64_t now, bool *more, struct error *err) {
    bool needs_more_room = false;
    if (!make_room(store, now, &needs_more_room, err))
        return false;
    *more = needs_more_room;
    return sum_for_a_turn(store, now, more, err) && store_measure(store, err);
}
