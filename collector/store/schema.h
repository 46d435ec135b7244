/* schema.h: opens the store's file, and brings its tables up to date. */
#pragma once

#include "collector/store/sql.h"

#define STORE_FILE_NAME "podprof.db"

/* Step N takes the schema from version N to N + 1. A released step never changes. The list ends with NULL. */
extern const char *const schema_steps[];

/* Fails for another program's database, and for one newer than `steps` know. */
MUST_USE bool schema_version(sqlite3 *db, const char *const *steps, int64_t *version, struct error *err);
/* Applies the missing steps, all or none. */
MUST_USE bool schema_migrate(sqlite3 *db, const char *const *steps, struct error *err);

enum store_mode {
    STORE_OWNER,  /* makes the file and migrates it */
    STORE_GUEST,  /* writes to a store that exists */
    STORE_READER, /* never writes */
};
/* One connection serves one thread at a time. */
MUST_USE sqlite3 *store_open(const char *folder, enum store_mode mode, struct error *err);
void release_store(sqlite3 **db);
