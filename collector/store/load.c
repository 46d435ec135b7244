#include "collector/store/load.h"

#include <errno.h>

#include "collector/store/select.h"

bool store_is_damage(const struct error *err) {
    return err->code == EINVAL || err->code == EFBIG;
}

/* Replaces `out` with the one value that the query finds for the id, or with nothing. */
static bool load_value(sqlite3 *db, const char *query, int64_t id, struct buffer *out, struct error *err) {
    AUTO(sql_release) struct sql sql = sql_prepare(db, query, err);
    sql_bind_number(&sql, ":id", id);
    size_t count = 0;
    const void *bytes = sql_step(&sql) ? sql_bytes(&sql, 0, &count) : NULL;
    buffer_clear(out);
    return !sql.failed && (buffer_append(out, bytes, count) || error_no_memory(err));
}

bool store_load_file(sqlite3 *db, int64_t id, struct buffer *bytes, struct error *err) {
    return load_value(db, "SELECT bytes FROM bodies WHERE profile = :id", id, bytes, err);
}

bool store_load_version(sqlite3 *db, const struct store_match *match, struct buffer *out, struct error *err) {
    const char *query = match->is_sum
                            ? "SELECT version FROM sums s JOIN deployments d ON d.id = deployment WHERE s.id = :id"
                            : "SELECT version FROM profiles p JOIN deployments d ON d.id = deployment WHERE p.id = :id";
    return load_value(db, query, match->id, out, err);
}

bool store_load_pod(sqlite3 *db, const struct store_match *match, struct buffer *pod, bool *has_ended,
                    struct error *err) {
    AUTO(sql_release) struct sql sql = sql_prepare(db, "SELECT pod, " HAS_ENDED " FROM profiles p WHERE id = :id", err);
    sql_bind_number(&sql, ":id", match->id);
    bool is_found = !match->is_sum && sql_step(&sql);
    *has_ended = is_found && sql_integer(&sql, 1);
    buffer_clear(pod);
    return !sql.failed && (buffer_append_text(pod, is_found ? sql_text(&sql, 0) : "") || error_no_memory(err));
}

bool store_load_stacks(sqlite3 *db, const struct store_match *match, struct dictionary dictionary, struct stacks *out,
                       struct error *err) {
    const char *query =
        match->is_sum ? "SELECT bytes FROM sum_stacks WHERE sum = :id" : "SELECT bytes FROM stacks WHERE profile = :id";
    AUTO(buffer_release) struct buffer bytes = {0};
    if (!load_value(db, query, match->id, &bytes, err))
        return false;
    if (stacks_read(out, bytes.data, bytes.length, err))
        return true;
    if (match->is_sum || !store_is_damage(err))
        return false;
    stacks_release(out);
    buffer_clear(&bytes);
    AUTO(buffer_release) struct buffer file = {0};
    return store_load_file(db, match->id, &file, err) &&
           tally_profile(file.data, file.length, dictionary, &bytes, err) &&
           stacks_read(out, bytes.data, bytes.length, err);
}
