/* writer.h: what the modules that change the store share. */
#pragma once

#include "collector/model.h"
#include "collector/store/sql.h"

/* Writing leaves this much of the disk free, since removing profiles takes room in SQLite's log too. */
enum { STORE_RESERVE_BYTES = 16 * 1024 * 1024 };

struct store_limits {
    int64_t retention, max_bytes;
    int64_t deployments_per_day; /* for each namespace; 0 is no limit */
};

struct store_writer {
    sqlite3 *db;
    struct store_limits limits;
    /* For other threads to read. */
    _Atomic int64_t bytes, stored, repeated, expired, evicted, evicted_hours, evicted_days, unmigrated;
    _Atomic int failure; /* ENOSPC or EIO while profiles cannot be stored for that reason; else 0 */
};

/* One deployment's profiles of one type. */
struct series {
    int64_t deployment, type;
};

/* Binds :deployment, :type, :hour and :day. */
struct sql store_about_series(sqlite3 *db, const char *text, struct series series, struct error *err);
/* Sets store->bytes. */
MUST_USE bool store_measure(struct store_writer *store, struct error *err);
/* ENOSPC unless that many bytes fit on the disk. */
MUST_USE bool store_check_room(sqlite3 *db, size_t bytes, struct error *err);
