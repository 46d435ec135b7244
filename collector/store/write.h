/* write.h: every change to the store. When a call succeeds, its change is on disk; when it fails, nothing changed. */
#pragma once

#include "collector/model.h"
#include "collector/store/sql.h"

/* Uploads leave this much of the disk free, since removing profiles takes room in SQLite's log too. */
enum { STORE_RESERVE_BYTES = 16 * 1024 * 1024 };

struct store_limits {
    int64_t retention, max_bytes;
    int64_t deployments_per_day; /* for each namespace; 0 is no limit */
};

struct store_writer {
    sqlite3 *db;
    struct store_limits limits;
    /* For other threads to read. */
    _Atomic int64_t bytes, stored, repeated, expired, evicted;
};

/* Sets the deployment's key, adding it if it is new. EDQUOT past the daily quota. */
MUST_USE bool store_register(struct store_writer *store, struct deployment *deployment, int64_t now, struct error *err);
/* Checks the bytes and stores the upload, unless it is there already, and fills in the rest of it. A scheduled profile
 * must be of `namespace` (else EACCES), unless that is NULL. Other profiles make room under the size cap. */
MUST_USE bool store_add(struct store_writer *store, struct upload *upload, const char *namespace, int64_t now,
                        struct error *err);
/* Removes a batch of what is too old or over the size cap. Sets *more if there is more to do. */
MUST_USE bool store_prune(struct store_writer *store, int64_t now, bool *more, struct error *err);
