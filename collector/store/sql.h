/* sql.h: SQLite with errors that carry their cause, and statements that a scope releases. */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "common/error.h"

/* Takes the connection's last error: ENOSPC for a full disk, EAGAIN for a lock, else EIO. Returns false. */
bool sql_fail(sqlite3 *db, struct error *err);
bool sql_disk_full(struct error *err);
MUST_USE bool sql_run(sqlite3 *db, const char *statements, struct error *err);
/* The first column of the first row; 0 if there is none. */
MUST_USE bool sql_number(sqlite3 *db, const char *query, int64_t *out, struct error *err);
/* Commits if `succeeded`, and otherwise, or if that fails, rolls back. True if it committed. */
MUST_USE bool sql_end_transaction(sqlite3 *db, bool succeeded, struct error *err);

/* A failure sticks and later calls do nothing, so bind and step freely, then look at `failed`. */
struct sql {
    sqlite3_stmt *row;
    struct error *err;
    bool failed;
};
struct sql sql_prepare(sqlite3 *db, const char *text, struct error *err);
void sql_release(struct sql *sql);
/* A name (":name") that the statement lacks is passed over. Text and bytes are borrowed; NULL is NULL. */
void sql_bind_text(struct sql *sql, const char *name, const char *text);
void sql_bind_number(struct sql *sql, const char *name, int64_t number);
void sql_bind_bytes(struct sql *sql, const char *name, const void *bytes, size_t count);
/* True while there is a row. */
bool sql_step(struct sql *sql);
/* So that it can be bound and run again. What is bound stays. */
void sql_reset(struct sql *sql);
/* Runs it to its end. */
MUST_USE bool sql_finish(struct sql *sql);
/* Never NULL. */
const char *sql_text(const struct sql *sql, int column);
int64_t sql_integer(const struct sql *sql, int column);
/* They last until the next step. */
const void *sql_bytes(const struct sql *sql, int column, size_t *count);
