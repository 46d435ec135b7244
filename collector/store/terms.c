#include "collector/store/terms.h"

#include <errno.h>
#include <openssl/sha.h>
#include <string.h>
#include <sys/param.h>

enum { TERM_ROW_BYTES = 50 }; /* about what a term takes besides its text */
#define ITS_SERVICE "SELECT namespace, service FROM deployments WHERE id = :deployment"

static struct sql about_vocabulary(sqlite3 *db, const char *text, int64_t id, int64_t day, struct error *err) {
    struct sql sql = sql_prepare(db, text, err);
    sql_bind_number(&sql, ":vocabulary", id);
    sql_bind_number(&sql, ":day", day);
    return sql;
}

bool vocabulary_open(struct vocabulary *vocabulary, const struct store_writer *store, int64_t deployment, int64_t time,
                     struct error *err) {
    sqlite3 *db = store->db;
    const struct series series = {.deployment = deployment};
    AUTO(sql_release)
    struct sql make =
        store_about_series(db, "INSERT OR IGNORE INTO vocabularies (owner, service) " ITS_SERVICE, series, err);
    AUTO(sql_release)
    struct sql sizes = store_about_series(
        db,
        "SELECT id, size, (SELECT sum(size) FROM vocabularies) FROM vocabularies WHERE (owner, service) = (" ITS_SERVICE
        ")",
        series, err);
    if (!sql_finish(&make) || !sql_step(&sizes))
        return !make.failed && !sizes.failed && error_set(err, EIO, "the store has a profile of no deployment");
    int64_t id = sql_integer(&sizes, 0), day = time / DAY;
    *vocabulary = (struct vocabulary){
        .day = day,
        .room = MIN(TERMS_MAX_SERVICE_BYTES - sql_integer(&sizes, 1),
                    store->limits.max_bytes / TERMS_SHARE_OF_CAP - sql_integer(&sizes, 2)),
        .find = about_vocabulary(db, "SELECT id, last_day FROM terms WHERE vocabulary = :vocabulary AND hash = :hash",
                                 id, day, err),
        .touch = about_vocabulary(db, "UPDATE terms SET last_day = :day WHERE id = :id", id, day, err),
        .add = about_vocabulary(db, "INSERT INTO terms VALUES (NULL, :vocabulary, :hash, :day, :bytes)", id, day, err),
        .charge =
            about_vocabulary(db, "UPDATE vocabularies SET size = size + :size WHERE id = :vocabulary", id, day, err)};
    return true;
}

void vocabulary_close(struct vocabulary *vocabulary) {
    sql_release(&vocabulary->find);
    sql_release(&vocabulary->touch);
    sql_release(&vocabulary->add);
    sql_release(&vocabulary->charge);
}

static bool run_again(struct sql *sql, const char *name, int64_t number) {
    sql_bind_number(sql, name, number);
    bool is_done = sql_finish(sql);
    sql_reset(sql);
    return is_done;
}

static bool add_term(struct vocabulary *vocabulary, int64_t hash, const void *text, size_t length, int64_t *id) {
    int64_t size = (int64_t)length + TERM_ROW_BYTES;
    if (size > vocabulary->room)
        return true;
    vocabulary->room -= size;
    sql_bind_bytes(&vocabulary->add, ":bytes", text, length);
    if (!run_again(&vocabulary->add, ":hash", hash))
        return false;
    *id = sqlite3_last_insert_rowid(sqlite3_db_handle(vocabulary->add.row));
    return run_again(&vocabulary->charge, ":size", size);
}

/* Two of one service's terms share 64 bits of SHA-256 only if that service contrives it. */
static bool find_term(void *context, const void *text, size_t length, int64_t *id, UNUSED struct error *err) {
    struct vocabulary *vocabulary = context;
    int64_t hash;
    memcpy(&hash, SHA256(text, length, (unsigned char[SHA256_DIGEST_LENGTH]){0}), sizeof hash);
    struct sql *find = &vocabulary->find;
    sql_bind_number(find, ":hash", hash);
    *id = sql_step(find) ? sql_integer(find, 0) : 0;
    bool is_stale = *id && sql_integer(find, 1) < vocabulary->day;
    sql_reset(find);
    if (!*id)
        return !find->failed && add_term(vocabulary, hash, text, length, id);
    return !is_stale || run_again(&vocabulary->touch, ":id", *id);
}

struct dictionary vocabulary_as_dictionary(struct vocabulary *vocabulary) {
    return (struct dictionary){find_term, vocabulary};
}

bool terms_sweep(sqlite3 *db, bool *did, struct error *err) {
    AUTO(sql_release)
    struct sql due = sql_prepare(
        db,
        "SELECT id, min(coalesce((SELECT min(start) FROM sums WHERE owner = v.owner AND width = :day), :never),"
        " coalesce((SELECT min(start) FROM profiles WHERE owner = v.owner), :never)) / :day AS first_day"
        " FROM vocabularies v WHERE swept != first_day LIMIT 1",
        err);
    sql_bind_number(&due, ":day", DAY);
    sql_bind_number(&due, ":never", INT64_MAX);
    if (!(*did = sql_step(&due)))
        return !due.failed;
    int64_t id = sql_integer(&due, 0), first_day = sql_integer(&due, 1);
    sql_reset(&due);
    static const char *const steps[] = {
        "DELETE FROM terms WHERE vocabulary = :vocabulary AND last_day < :day",
        "UPDATE vocabularies SET swept = :day, size = (SELECT coalesce(sum(length(bytes) + :row_bytes), 0) FROM terms"
        " WHERE vocabulary = :vocabulary) WHERE id = :vocabulary",
        "DELETE FROM vocabularies WHERE id = :vocabulary AND size = 0",
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        AUTO(sql_release) struct sql step = about_vocabulary(db, steps[i], id, first_day, err);
        sql_bind_number(&step, ":row_bytes", TERM_ROW_BYTES);
        if (!sql_finish(&step))
            return false;
    }
    return true;
}

struct sql terms_select(sqlite3 *db, struct error *err) {
    return sql_prepare(db, "SELECT bytes FROM terms WHERE id = :id", err);
}
