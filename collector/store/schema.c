#include "collector/store/schema.h"

#include <errno.h>
#include <inttypes.h>

#include "common/file.h"

enum { APPLICATION_ID = 0x70707266 /* "pprf" */, LOCK_WAIT_MILLISECONDS = 10000 };

/* Times are nanoseconds. The bytes have a table of their own, so that choosing profiles reads few pages. */
const char *const schema_steps[] = {
    "CREATE TABLE deployments ("
    "  id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE,"
    "  project TEXT NOT NULL, service TEXT NOT NULL, labels TEXT NOT NULL,"
    "  namespace TEXT NOT NULL, version TEXT NOT NULL, zone TEXT NOT NULL,"
    "  created INTEGER NOT NULL, seen INTEGER NOT NULL,"
    "  UNIQUE (project, service, labels));"
    "CREATE INDEX deployments_by_service ON deployments (namespace, service);"
    "CREATE TABLE profiles ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,"
    "  deployment INTEGER NOT NULL REFERENCES deployments, type INTEGER NOT NULL,"
    "  start INTEGER NOT NULL, duration INTEGER NOT NULL, total INTEGER NOT NULL,"
    "  labels TEXT NOT NULL, pod TEXT NOT NULL, min_age INTEGER NOT NULL, max_age INTEGER NOT NULL,"
    "  digest BLOB NOT NULL);"
    "CREATE INDEX profiles_by_deployment ON profiles (deployment, type, start);"
    "CREATE INDEX profiles_by_start ON profiles (start);"
    "CREATE INDEX profiles_by_digest ON profiles (digest);"
    "CREATE TABLE bodies (profile INTEGER PRIMARY KEY REFERENCES profiles ON DELETE CASCADE, bytes BLOB NOT NULL);",

    /* What each namespace holds, so that the size cap can take from the largest. */
    "ALTER TABLE profiles ADD COLUMN owner TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE profiles ADD COLUMN size INTEGER NOT NULL DEFAULT 0;"
    "UPDATE profiles SET owner = (SELECT namespace FROM deployments WHERE id = deployment),"
    "  size = 300 + length(labels) + coalesce((SELECT length(bytes) FROM bodies WHERE profile = id), 0);"
    "CREATE INDEX profiles_by_owner ON profiles (owner, start);"
    "CREATE TABLE holdings (owner TEXT PRIMARY KEY, size INTEGER NOT NULL);"
    "CREATE INDEX holdings_by_size ON holdings (size);"
    "INSERT INTO holdings SELECT owner, sum(size) FROM profiles GROUP BY owner;"
    "CREATE TRIGGER profile_added AFTER INSERT ON profiles BEGIN"
    "  INSERT INTO holdings VALUES (new.owner, new.size) ON CONFLICT (owner) DO UPDATE SET size = size + new.size;"
    "END;"
    "CREATE TRIGGER profile_removed AFTER DELETE ON profiles BEGIN"
    "  UPDATE holdings SET size = size - old.size WHERE owner = old.owner;"
    "  DELETE FROM holdings WHERE owner = old.owner AND NOT EXISTS (SELECT 1 FROM profiles WHERE owner = old.owner);"
    "END;",

    /* Sums. This step only lists the profiles that are there; they are summed afterwards, while the collector serves.
     * Every profile is either in `unsummed`, or in both the sum of its hour and that of its day. */
    "ALTER TABLE profiles ADD COLUMN unit TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE profiles ADD COLUMN replicas INTEGER NOT NULL DEFAULT 0;"
    "CREATE TABLE stacks (profile INTEGER PRIMARY KEY REFERENCES profiles ON DELETE CASCADE, bytes BLOB NOT NULL);"
    "CREATE TABLE unsummed (deployment INTEGER, type INTEGER, start INTEGER, profile INTEGER,"
    "  arrived INTEGER NOT NULL," /* 0 for those of an older schema */
    "  PRIMARY KEY (deployment, type, start, profile)) WITHOUT ROWID;"
    "INSERT INTO unsummed SELECT deployment, type, start, id, 0 FROM profiles ORDER BY deployment, type, start, id;"
    "CREATE TABLE sums ("
    "  id INTEGER PRIMARY KEY, deployment INTEGER NOT NULL REFERENCES deployments, type INTEGER NOT NULL,"
    "  width INTEGER NOT NULL, start INTEGER NOT NULL, unit TEXT NOT NULL, is_timed INTEGER NOT NULL,"
    "  owner TEXT NOT NULL, size INTEGER NOT NULL DEFAULT 0, profiles INTEGER NOT NULL DEFAULT 0,"
    "  duration INTEGER NOT NULL DEFAULT 0, total INTEGER NOT NULL DEFAULT 0,"
    "  first INTEGER NOT NULL, last INTEGER NOT NULL,"
    "  nodes INTEGER NOT NULL DEFAULT 0, most_nodes INTEGER NOT NULL, is_folded INTEGER NOT NULL DEFAULT 0,"
    /* How many of its profiles are no longer single, and the latest of them; and the same time for a day's hours. */
    "  gone INTEGER NOT NULL DEFAULT 0, gone_until INTEGER NOT NULL DEFAULT 0,"
    "  hours_gone_until INTEGER NOT NULL DEFAULT 0, is_fresh INTEGER NOT NULL DEFAULT 1,"
    "  UNIQUE (deployment, type, width, start, unit, is_timed));"
    "CREATE INDEX sums_by_owner ON sums (owner, width, start);"
    "CREATE INDEX fresh_sums ON sums (last) WHERE is_fresh;"
    "CREATE TABLE sum_stacks (sum INTEGER PRIMARY KEY REFERENCES sums ON DELETE CASCADE, bytes BLOB NOT NULL);"
    "CREATE TABLE points (day INTEGER NOT NULL REFERENCES sums ON DELETE CASCADE, hour INTEGER NOT NULL,"
    "  bytes BLOB NOT NULL);"
    "CREATE INDEX points_by_day ON points (day, hour);"
    "CREATE TABLE vocabularies (id INTEGER PRIMARY KEY, owner TEXT NOT NULL, service TEXT NOT NULL,"
    "  size INTEGER NOT NULL DEFAULT 0, swept INTEGER NOT NULL DEFAULT 0, UNIQUE (owner, service));"
    "CREATE TABLE terms (id INTEGER PRIMARY KEY, vocabulary INTEGER NOT NULL, hash INTEGER NOT NULL,"
    "  last_day INTEGER NOT NULL, bytes BLOB NOT NULL);"
    "CREATE INDEX terms_by_hash ON terms (vocabulary, hash, last_day);"
    "CREATE TABLE latest (namespace TEXT, service TEXT, type INTEGER, start INTEGER NOT NULL,"
    "  PRIMARY KEY (namespace, service, type)) WITHOUT ROWID;"
    "INSERT INTO latest SELECT namespace, service, type, max(start)"
    "  FROM (SELECT deployment, type, max(start) AS start FROM unsummed GROUP BY 1, 2)"
    "  JOIN deployments ON id = deployment GROUP BY 1, 2, 3;"
    "ALTER TABLE holdings ADD COLUMN sums_size INTEGER NOT NULL DEFAULT 0;"
    "DROP INDEX holdings_by_size; DROP TRIGGER profile_added; DROP TRIGGER profile_removed;"
    "CREATE TRIGGER profile_added AFTER INSERT ON profiles BEGIN"
    "  INSERT INTO holdings VALUES (new.owner, new.size, 0) ON CONFLICT (owner) DO UPDATE SET size = size + new.size;"
    "  INSERT INTO latest SELECT namespace, service, new.type, new.start FROM deployments WHERE id = new.deployment"
    "    ON CONFLICT DO UPDATE SET start = max(start, new.start);"
    "END;"
    "CREATE TRIGGER profile_removed AFTER DELETE ON profiles BEGIN"
    "  UPDATE holdings SET size = size - old.size WHERE owner = old.owner;"
    "  DELETE FROM unsummed WHERE (deployment, type, start, profile) = (old.deployment, old.type, old.start, old.id);"
    "END;"
    "CREATE TRIGGER sum_resized AFTER UPDATE OF size ON sums BEGIN"
    "  UPDATE holdings SET sums_size = sums_size + new.size - old.size WHERE owner = new.owner;"
    "END;"
    "CREATE TRIGGER sum_removed AFTER DELETE ON sums BEGIN"
    "  UPDATE holdings SET sums_size = sums_size - old.size WHERE owner = old.owner;"
    "END;",

    /* What the collector last said of each release. `reply` is that of /api/verdict. */
    "CREATE TABLE verdicts (namespace TEXT, service TEXT, type INTEGER, version TEXT, base TEXT NOT NULL,"
    "  first INTEGER NOT NULL, profiles INTEGER NOT NULL, base_profiles INTEGER NOT NULL, verdict TEXT NOT NULL,"
    "  is_final INTEGER NOT NULL, is_withdrawn INTEGER NOT NULL, reply TEXT NOT NULL,"
    "  PRIMARY KEY (namespace, service, type, version));",
    NULL,
};

static int64_t count_steps(const char *const *steps) {
    int64_t count = 0;
    while (steps[count])
        count++;
    return count;
}

bool schema_version(sqlite3 *db, const char *const *steps, int64_t *version, struct error *err) {
    int64_t application, tables;
    if (!sql_number(db, "PRAGMA user_version", version, err) ||
        !sql_number(db, "PRAGMA application_id", &application, err) ||
        !sql_number(db, "SELECT count(*) FROM sqlite_schema", &tables, err))
        return false;
    if (*version < 0 || ((*version || tables) && application != APPLICATION_ID))
        return error_set(err, EINVAL, "it is not a podprof store");
    if (*version > count_steps(steps))
        return error_set(err, EINVAL,
                         "its schema is version %" PRId64 " and this collector knows up to %" PRId64
                         ": run a newer podprof, or restore a backup made by this one",
                         *version, count_steps(steps));
    return true;
}

static bool apply_steps(sqlite3 *db, const char *const *steps, struct error *err) {
    int64_t version;
    if (!schema_version(db, steps, &version, err))
        return false;
    for (; steps[version]; version++) {
        char stamp[96];
        snprintf(stamp, sizeof stamp, "PRAGMA user_version = %" PRId64 "; PRAGMA application_id = %d", version + 1,
                 APPLICATION_ID);
        if (!sql_run(db, steps[version], err) || !sql_run(db, stamp, err))
            return error_wrap(err, "migrating to schema version %" PRId64, version + 1);
    }
    return true;
}

bool schema_migrate(sqlite3 *db, const char *const *steps, struct error *err) {
    return sql_run(db, "BEGIN IMMEDIATE", err) && sql_end_transaction(db, apply_steps(db, steps, err), err);
}

void release_store(sqlite3 **db) {
    sqlite3_close(TAKE(*db));
}

static bool set_up(sqlite3 *db, enum store_mode mode, struct error *err) {
    sqlite3_busy_timeout(db, LOCK_WAIT_MILLISECONDS);
    int64_t version;
    /* FULL syncs the log at each commit, which is what makes an acknowledged upload durable. */
    if (!schema_version(db, schema_steps, &version, err) ||
        !sql_run(db,
                 "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY;"
                 "PRAGMA secure_delete = OFF; PRAGMA cache_size = -512; PRAGMA journal_size_limit = 8388608",
                 err))
        return false;
    if (mode != STORE_OWNER)
        return true;
    /* The larger cache holds the index of terms, which each upload looks up by the thousand. */
    return (version || sql_run(db, "PRAGMA auto_vacuum = INCREMENTAL", err)) &&
           sql_run(db, "PRAGMA journal_mode = WAL; PRAGMA cache_size = -4096", err) &&
           schema_migrate(db, schema_steps, err);
}

sqlite3 *store_open(const char *folder, enum store_mode mode, struct error *err) {
    static const int flags[] = {[STORE_OWNER] = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE,
                                [STORE_GUEST] = SQLITE_OPEN_READWRITE,
                                [STORE_READER] = SQLITE_OPEN_READONLY};
    AUTO(buffer_release) struct buffer path = {0};
    buffer_printf(&path, "%s/" STORE_FILE_NAME, folder);
    if (mode == STORE_OWNER && !file_make_folders(folder, 0700, err))
        return NULL;
    AUTO(release_store) sqlite3 *db = NULL;
    if (path.failed)
        error_no_memory(err);
    else if (sqlite3_open_v2(path.data, &db, flags[mode] | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        sql_fail(db, err);
    else if (set_up(db, mode, err))
        return TAKE(db);
    error_wrap(err, "%s", buffer_text(&path));
    return NULL;
}
