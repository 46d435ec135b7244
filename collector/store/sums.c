#include "collector/store/sums.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "collector/store/load.h"
#include "collector/store/terms.h"
#include "common/log.h"

enum { ROW_BYTES = 200 }; /* about what a sum takes besides its stacks */

/* ---- One sum, read into memory and written back ---- */

struct sum {
    struct store_match row;
    int64_t deployment, most_nodes, growth;
    char unit[UNIT_SIZE];
    struct tally tally;
};

static void release_sum(struct sum *sum) {
    tally_release(&sum->tally);
}

/* What is damaged keeps its total, as one folded stack. */
static bool load_or_pass(sqlite3 *db, const struct store_match *match, struct dictionary dictionary,
                         struct stacks *stacks, struct error *err) {
    if (store_load_stacks(db, match, dictionary, stacks, err))
        return true;
    stacks_release(stacks);
    if (store_is_damage(err))
        log_error("only the total is left of stored %s %" PRId64 ": %s", match->is_sum ? "sum" : "profile", match->id,
                  err->text);
    return store_is_damage(err);
}

static void tally_match(struct sum *sum, const struct store_match *match, const struct stacks *stacks) {
    if (stacks->header)
        tally_add(&sum->tally, stacks, match->profiles);
    else
        tally_add_folded(&sum->tally, sum->unit, match->total, match->profiles);
}

static bool open_sum(sqlite3 *db, int64_t id, struct sum *sum, struct error *err) {
    AUTO(sql_release)
    struct sql sql = sql_prepare(db,
                                 "SELECT first, last, duration, total, profiles, deployment, most_nodes, unit,"
                                 " (SELECT length(bytes) FROM sum_stacks WHERE sum = id) FROM sums WHERE id = :id",
                                 err);
    sql_bind_number(&sql, ":id", id);
    if (!sql_step(&sql))
        return !sql.failed && error_set(err, EIO, "the store has lost a sum");
    *sum = (struct sum){.row = {.id = id,
                                .start = sql_integer(&sql, 0),
                                .last = sql_integer(&sql, 1),
                                .duration = sql_integer(&sql, 2),
                                .total = sql_integer(&sql, 3),
                                .profiles = (uint32_t)sql_integer(&sql, 4),
                                .is_sum = true},
                        .deployment = sql_integer(&sql, 5),
                        .most_nodes = sql_integer(&sql, 6),
                        .growth = -sql_integer(&sql, 8),
                        .tally = tally_new()};
    snprintf(sum->unit, sizeof sum->unit, "%s", sql_text(&sql, 7));
    if (!sum->row.profiles) {
        sum->growth += ROW_BYTES;
        return true;
    }
    AUTO(stacks_release) struct stacks stacks = {0};
    if (!load_or_pass(db, &sum->row, (struct dictionary){0}, &stacks, err))
        return false;
    tally_match(sum, &sum->row, &stacks);
    return true;
}

static bool save_sum(struct store_writer *store, struct sum *sum, struct error *err) {
    AUTO(vocabulary_close) struct vocabulary vocabulary = {0};
    AUTO(buffer_release) struct buffer bytes = {0};
    if (!vocabulary_open(&vocabulary, store, sum->deployment, sum->row.last, err) ||
        !tally_write(&sum->tally, (uint32_t)sum->most_nodes, vocabulary_as_dictionary(&vocabulary), &bytes, err))
        return false;
    AUTO(sql_release) struct sql stacks = sql_prepare(store->db, "REPLACE INTO sum_stacks VALUES (:id, :bytes)", err);
    sql_bind_number(&stacks, ":id", sum->row.id);
    sql_bind_bytes(&stacks, ":bytes", bytes.data, bytes.length);
    AUTO(sql_release)
    struct sql row = sql_prepare(store->db,
                                 "UPDATE sums SET first = :first, last = :last, duration = :duration, total = :total,"
                                 " profiles = :profiles, nodes = :nodes, size = size + :growth,"
                                 " is_folded = max(is_folded, :is_folded) WHERE id = :id",
                                 err);
    uint32_t nodes = calltree_count_unfolded(&sum->tally.tree);
    sql_bind_number(&row, ":id", sum->row.id);
    sql_bind_number(&row, ":first", sum->row.start);
    sql_bind_number(&row, ":last", sum->row.last);
    sql_bind_number(&row, ":duration", sum->row.duration);
    sql_bind_number(&row, ":total", sum->row.total);
    sql_bind_number(&row, ":profiles", sum->row.profiles);
    sql_bind_number(&row, ":nodes", nodes);
    sql_bind_number(&row, ":is_folded", sum->tally.lacks_labels || nodes + 1 < sum->tally.tree.count);
    sql_bind_number(&row, ":growth", sum->growth + (int64_t)bytes.length);
    return sql_finish(&stacks) && sql_finish(&row);
}

/* ---- Adding a batch ---- */

struct waiting {
    struct point point;
    int64_t id;
    char unit[UNIT_SIZE];
};

/* The two sums that the last profile went to. A batch is in order of time, so the next most often goes there too. */
enum { HOUR_SUM, DAY_SUM, SUM_COUNT };
struct adder {
    struct store_writer *store;
    struct series series;
    struct sum sums[SUM_COUNT];
    struct point points[POINTS_MAX_BATCH]; /* of the open hour */
    size_t point_count;
    struct error *err;
};

static void release_adder(struct adder *adder) {
    for (size_t i = 0; i < SUM_COUNT; i++)
        release_sum(&adder->sums[i]);
}

/* The hour must be closed before its day. */
static bool close_sum(struct adder *adder, size_t which) {
    struct sum *sum = &adder->sums[which], *day = &adder->sums[DAY_SUM];
    if (!sum->row.id)
        return true;
    if (which == HOUR_SUM &&
        !points_add(adder->store->db, day->row.id, adder->points, adder->point_count, &day->growth, adder->err))
        return false;
    adder->point_count = 0;
    bool is_saved = save_sum(adder->store, sum, adder->err);
    release_sum(sum);
    *sum = (struct sum){0};
    return is_saved;
}

static bool find_or_make_sum(struct adder *adder, const struct waiting *profile, int64_t width, int64_t *id) {
    AUTO(sql_release)
    struct sql sql = store_about_series(
        adder->store->db,
        "INSERT INTO sums (deployment, type, width, start, unit, is_timed, owner, first, last, most_nodes)"
        " SELECT id, :type, :width, :start / :width * :width, :unit, :is_timed, namespace, :start, :start, :most_nodes"
        " FROM deployments WHERE id = :deployment ON CONFLICT DO UPDATE SET last = max(last, :start) RETURNING id",
        adder->series, adder->err);
    sql_bind_number(&sql, ":width", width);
    sql_bind_number(&sql, ":start", profile->point.start);
    sql_bind_text(&sql, ":unit", profile->unit);
    sql_bind_number(&sql, ":is_timed", profile->point.duration > 0);
    sql_bind_number(&sql, ":most_nodes", SUMS_FRESH_NODES);
    *id = sql_step(&sql) ? sql_integer(&sql, 0) : 0;
    return *id && sql_finish(&sql);
}

static bool turn_to_sums_of(struct adder *adder, const struct waiting *profile) {
    static const int64_t widths[SUM_COUNT] = {[HOUR_SUM] = HOUR, [DAY_SUM] = DAY};
    for (size_t which = 0; which < SUM_COUNT; which++) {
        int64_t id;
        if (!find_or_make_sum(adder, profile, widths[which], &id))
            return false;
        if (id == adder->sums[which].row.id)
            return true; /* the same hour is in the same day */
        if (!close_sum(adder, which) || !open_sum(adder->store->db, id, &adder->sums[which], adder->err))
            return false;
    }
    return true;
}

static bool mark_summed(struct adder *adder, const struct waiting *profile) {
    static const char *const steps[] = {
        "DELETE FROM unsummed WHERE (deployment, type, start, profile) = (:deployment, :type, :start, :id)",
        "UPDATE profiles SET unit = :unit WHERE id = :id AND unit != :unit",
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        AUTO(sql_release) struct sql sql = store_about_series(adder->store->db, steps[i], adder->series, adder->err);
        sql_bind_number(&sql, ":start", profile->point.start);
        sql_bind_number(&sql, ":id", profile->id);
        sql_bind_text(&sql, ":unit", profile->unit);
        if (!sql_finish(&sql))
            return false;
    }
    return true;
}

static bool add_profile(struct adder *adder, struct waiting *profile) {
    const struct point *point = &profile->point;
    const struct store_match match = {.id = profile->id, .total = point->total, .profiles = 1};
    AUTO(vocabulary_close) struct vocabulary vocabulary = {0};
    AUTO(stacks_release) struct stacks stacks = {0};
    if (!vocabulary_open(&vocabulary, adder->store, adder->series.deployment, point->start, adder->err) ||
        !load_or_pass(adder->store->db, &match, vocabulary_as_dictionary(&vocabulary), &stacks, adder->err))
        return false;
    if (!*profile->unit && stacks.header) /* an older schema did not note it */
        snprintf(profile->unit, sizeof profile->unit, "%s", stacks.header->columns[stacks.header->n_columns - 1]);
    if (!turn_to_sums_of(adder, profile))
        return false;
    for (struct sum *sum = adder->sums; sum < adder->sums + SUM_COUNT; sum++) {
        tally_match(sum, &match, &stacks);
        sum->row.start = MIN(sum->row.start, point->start);
        sum->row.last = MAX(sum->row.last, point->start);
        sum->row.duration = pprof_sum(sum->row.duration, MAX(point->duration, 0));
        sum->row.total = pprof_sum(sum->row.total, point->total);
        sum->row.profiles++;
    }
    adder->points[adder->point_count++] = *point;
    return mark_summed(adder, profile);
}

static bool list_batch(sqlite3 *db, struct series series, int64_t spared, int64_t most_bytes,
                       struct waiting batch[POINTS_MAX_BATCH], size_t *count, struct error *err) {
    AUTO(sql_release)
    struct sql sql = store_about_series(
        db,
        "SELECT " POINT_COLUMNS ", p.id, p.unit, p.size FROM unsummed u CROSS JOIN profiles p ON p.id = u.profile"
        " WHERE u.deployment = :deployment AND u.type = :type AND u.profile != :spared ORDER BY u.start",
        series, err);
    sql_bind_number(&sql, ":spared", spared);
    for (*count = 0; *count < POINTS_MAX_BATCH && most_bytes > 0 && sql_step(&sql); ++*count) {
        batch[*count] = (struct waiting){points_read_row(&sql), .id = sql_integer(&sql, POINT_COLUMN_COUNT)};
        snprintf(batch[*count].unit, UNIT_SIZE, "%s", sql_text(&sql, POINT_COLUMN_COUNT + 1));
        most_bytes -= sql_integer(&sql, POINT_COLUMN_COUNT + 2);
    }
    return !sql.failed;
}

bool sums_add_batch(struct store_writer *store, struct series series, int64_t spared, int64_t most_bytes,
                    struct error *err) {
    struct waiting batch[POINTS_MAX_BATCH];
    size_t count;
    if (!list_batch(store->db, series, spared, most_bytes, batch, &count, err))
        return false;
    AUTO(release_adder) struct adder adder = {.store = store, .series = series, .err = err};
    for (size_t i = 0; i < count; i++)
        if (!add_profile(&adder, &batch[i]))
            return false;
    return close_sum(&adder, HOUR_SUM) && close_sum(&adder, DAY_SUM);
}

bool sums_expect(struct store_writer *store, struct series series, int64_t profile, int64_t now, struct error *err) {
    AUTO(sql_release)
    struct sql note = store_about_series(
        store->db, "INSERT INTO unsummed SELECT deployment, type, start, id, :now FROM profiles WHERE id = :id", series,
        err);
    sql_bind_number(&note, ":id", profile);
    sql_bind_number(&note, ":now", now);
    AUTO(sql_release)
    struct sql waiting = store_about_series(
        store->db, "SELECT count(*) FROM unsummed WHERE deployment = :deployment AND type = :type AND arrived", series,
        err);
    if (!sql_finish(&note) || !sql_step(&waiting))
        return false;
    bool has_batch = sql_integer(&waiting, 0) > POINTS_MAX_BATCH;
    sql_reset(&waiting);
    return !has_batch || sums_add_batch(store, series, profile, SUMS_BATCH_BYTES, err);
}

/* ---- Folding ---- */

static bool lower_detail(struct store_writer *store, int64_t id, int64_t most_nodes, struct error *err) {
    AUTO(sql_release)
    struct sql sql = sql_prepare(store->db,
                                 "UPDATE sums SET is_fresh = 0, most_nodes = min(most_nodes, :most_nodes)"
                                 " WHERE id = :id RETURNING nodes > most_nodes",
                                 err);
    sql_bind_number(&sql, ":id", id);
    sql_bind_number(&sql, ":most_nodes", most_nodes);
    bool has_too_many = sql_step(&sql) && sql_integer(&sql, 0);
    sql_reset(&sql);
    AUTO(release_sum) struct sum sum = {0};
    return !sql.failed && (!has_too_many || (open_sum(store->db, id, &sum, err) && save_sum(store, &sum, err)));
}

bool sums_lose_single(struct store_writer *store, int64_t profile, struct error *err) {
    static const struct {
        int64_t width, most_nodes;
    } tiers[] = {{HOUR, SUMS_CROWDED_HOUR_NODES}, {DAY, SUMS_OLD_NODES}};
    for (size_t i = 0; i < COUNT_OF(tiers); i++) {
        AUTO(sql_release)
        struct sql sql = sql_prepare(
            store->db,
            "UPDATE sums SET gone = gone + 1, gone_until = max(gone_until, (SELECT start FROM profiles WHERE id = :id))"
            " WHERE (deployment, type, width, start, unit, is_timed) = (SELECT deployment, type, :width,"
            " start / :width * :width, unit, duration > 0 FROM profiles WHERE id = :id) RETURNING id",
            err);
        sql_bind_number(&sql, ":id", profile);
        sql_bind_number(&sql, ":width", tiers[i].width);
        int64_t sum = sql_step(&sql) ? sql_integer(&sql, 0) : 0;
        sql_reset(&sql);
        if (sql.failed || !lower_detail(store, sum, tiers[i].most_nodes, err))
            return false;
    }
    return true;
}

bool sums_do_next(struct store_writer *store, int64_t now, bool *did, struct error *err) {
    AUTO(sql_release)
    struct sql due = sql_prepare(store->db, "SELECT deployment, type FROM unsummed WHERE arrived < :latest", err);
    sql_bind_number(&due, ":latest", now - SUMS_LONGEST_WAIT);
    if ((*did = sql_step(&due))) {
        const struct series series = {sql_integer(&due, 0), sql_integer(&due, 1)};
        sql_reset(&due);
        return store_check_room(store->db, SUMS_BATCH_BYTES, err) &&
               sums_add_batch(store, series, 0, SUMS_BATCH_BYTES, err);
    }
    AUTO(sql_release)
    struct sql old = sql_prepare(store->db, "SELECT id FROM sums WHERE is_fresh AND last < :latest", err);
    sql_bind_number(&old, ":latest", now - SUMS_FRESH_FOR);
    int64_t id = !due.failed && sql_step(&old) ? sql_integer(&old, 0) : 0;
    sql_reset(&old);
    *did = id != 0;
    return !due.failed && !old.failed && (!id || lower_detail(store, id, SUMS_OLD_NODES, err));
}
