#include "collector/store/sql.h"

#include <errno.h>
#include <string.h>

bool sql_disk_full(struct error *err) {
    return error_set(err, ENOSPC, "the collector's disk is full: enlarge its volume, or lower --max-size-mb");
}

bool sql_fail(sqlite3 *db, struct error *err) {
    int status = sqlite3_errcode(db) & 0xff, cause = status == SQLITE_IOERR ? sqlite3_system_errno(db) : 0;
    if (status == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT)
        return sql_disk_full(err);
    return error_set(err, status == SQLITE_BUSY ? EAGAIN : EIO, "the store failed: %s%s%s", sqlite3_errmsg(db),
                     cause ? ": " : "", cause ? strerror(cause) : "");
}

bool sql_run(sqlite3 *db, const char *statements, struct error *err) {
    return sqlite3_exec(db, statements, NULL, NULL, NULL) == SQLITE_OK || sql_fail(db, err);
}

bool sql_number(sqlite3 *db, const char *query, int64_t *out, struct error *err) {
    AUTO(sql_release) struct sql sql = sql_prepare(db, query, err);
    *out = sql_step(&sql) ? sql_integer(&sql, 0) : 0;
    return !sql.failed;
}

bool sql_end_transaction(sqlite3 *db, bool succeeded, struct error *err) {
    if (succeeded && sql_run(db, "COMMIT", err))
        return true;
    sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL); /* fails if SQLite has rolled back already */
    return false;
}

struct sql sql_prepare(sqlite3 *db, const char *text, struct error *err) {
    struct sql sql = {.err = err};
    if (sqlite3_prepare_v2(db, text, -1, &sql.row, NULL) != SQLITE_OK)
        sql.failed = !sql_fail(db, err);
    return sql;
}

void sql_release(struct sql *sql) {
    sqlite3_finalize(TAKE(sql->row));
}

static void check(struct sql *sql, int status) {
    if (status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE)
        sql->failed = !sql_fail(sqlite3_db_handle(sql->row), sql->err);
}

static int position_of(const struct sql *sql, const char *name) {
    return sql->failed ? 0 : sqlite3_bind_parameter_index(sql->row, name);
}

void sql_bind_text(struct sql *sql, const char *name, const char *text) {
    if (position_of(sql, name))
        check(sql, sqlite3_bind_text(sql->row, position_of(sql, name), text, -1, SQLITE_STATIC));
}

void sql_bind_number(struct sql *sql, const char *name, int64_t number) {
    if (position_of(sql, name))
        check(sql, sqlite3_bind_int64(sql->row, position_of(sql, name), number));
}

void sql_bind_bytes(struct sql *sql, const char *name, const void *bytes, size_t count) {
    if (position_of(sql, name))
        check(sql, sqlite3_bind_blob64(sql->row, position_of(sql, name), bytes, count, SQLITE_STATIC));
}

bool sql_step(struct sql *sql) {
    if (sql->failed)
        return false;
    int status = sqlite3_step(sql->row);
    check(sql, status);
    return status == SQLITE_ROW;
}

void sql_reset(struct sql *sql) {
    sqlite3_reset(sql->row);
}

bool sql_finish(struct sql *sql) {
    while (sql_step(sql))
        continue;
    return !sql->failed;
}

const char *sql_text(const struct sql *sql, int column) {
    return (const char *)sqlite3_column_text(sql->row, column) ?: "";
}

int64_t sql_integer(const struct sql *sql, int column) {
    return sqlite3_column_int64(sql->row, column);
}

const void *sql_bytes(const struct sql *sql, int column, size_t *count) {
    const void *bytes = sqlite3_column_blob(sql->row, column);
    *count = (size_t)sqlite3_column_bytes(sql->row, column);
    return bytes;
}
