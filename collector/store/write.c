#include "collector/store/write.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>
#include <sys/statvfs.h>

#include "common/pprof/pprof.h"
#include "contract/labels.h"

enum {
    PRUNE_BATCH = 200,
    DIGEST_BYTES = 16,
    ROW_BYTES = 300, /* about what a profile's row and index entries take, so that tiny profiles are not free */
};
#define CLOCK_SKEW (600 * SECOND)

#define VALUE_OF(label) "coalesce(json_extract(:labels, '$." label "'), '')"
#define ITS_NAMESPACE VALUE_OF(LABEL_NAMESPACE)
#define ITS_VERSION VALUE_OF(LABEL_VERSION)
#define ITS_ZONE VALUE_OF(LABEL_ZONE)
#define ITS_POD VALUE_OF(LABEL_POD)

static struct sql about_deployment(sqlite3 *db, const char *text, const struct deployment *deployment, int64_t now,
                                   struct error *err) {
    struct sql sql = sql_prepare(db, text, err);
    sql_bind_text(&sql, ":key", deployment->key);
    sql_bind_text(&sql, ":project", deployment->project);
    sql_bind_text(&sql, ":service", deployment->target);
    sql_bind_text(&sql, ":labels", buffer_text(&deployment->labels));
    sql_bind_number(&sql, ":now", now);
    sql_bind_number(&sql, ":day", DAY);
    return sql;
}

static bool check_quota(struct store_writer *store, const struct deployment *deployment, int64_t now,
                        struct error *err) {
    AUTO(sql_release)
    struct sql recent = about_deployment(store->db,
                                         "SELECT count(*), namespace FROM deployments WHERE namespace = " ITS_NAMESPACE
                                         " AND created > :now - :day",
                                         deployment, now, err);
    int64_t quota = store->limits.deployments_per_day;
    if (sql_step(&recent) && quota && sql_integer(&recent, 0) >= quota)
        return error_set(err, EDQUOT,
                         "quota exceeded: namespace \"%s\" has made its %" PRId64
                         " new deployments for the day. Each new version or zone of a service is one: keep per-pod "
                         "values out of the version, or raise the collector's --deployments-per-day",
                         sql_text(&recent, 1), quota);
    return !recent.failed;
}

static bool find_or_add(struct store_writer *store, struct deployment *deployment, int64_t now, struct error *err) {
    AUTO(sql_release)
    struct sql known = about_deployment(
        store->db, "SELECT key FROM deployments WHERE project = :project AND service = :service AND labels = :labels",
        deployment, now, err);
    const char *change;
    if (sql_step(&known)) {
        snprintf(deployment->key, sizeof deployment->key, "%s", sql_text(&known, 0));
        /* Seldom, so that a poll seldom costs a write. */
        change = "UPDATE deployments SET seen = :now WHERE key = :key AND seen < :now - :day / 24";
    } else {
        if (known.failed || !check_quota(store, deployment, now, err))
            return false;
        model_random_id(deployment->key, sizeof deployment->key);
        change =
            "INSERT INTO deployments (key, project, service, labels, created, seen, namespace, version, zone) "
            "VALUES (:key, :project, :service, :labels, :now, :now, " ITS_NAMESPACE ", " ITS_VERSION ", " ITS_ZONE ")";
    }
    AUTO(sql_release) struct sql sql = about_deployment(store->db, change, deployment, now, err);
    return sql_finish(&sql);
}

bool store_register(struct store_writer *store, struct deployment *deployment, int64_t now, struct error *err) {
    return sql_run(store->db, "BEGIN IMMEDIATE", err) &&
           sql_end_transaction(store->db, find_or_add(store, deployment, now, err), err);
}

/* Fills in a scheduled profile's deployment from its key. */
static bool load_deployment(sqlite3 *db, struct deployment *deployment, const char *namespace, struct error *err) {
    AUTO(sql_release)
    struct sql sql = about_deployment(
        db, "SELECT service, labels, namespace FROM deployments WHERE key = :key AND project = :project", deployment, 0,
        err);
    if (!sql_step(&sql))
        return !sql.failed &&
               error_set(err, ENOENT, "the profile's name is unknown here; it may be from another store");
    if (namespace && strcmp(namespace, sql_text(&sql, 2)) != 0)
        return error_set(err, EACCES, "a token of namespace %s may not write to another namespace", namespace);
    snprintf(deployment->target, sizeof deployment->target, "%s", sql_text(&sql, 0));
    return buffer_append_text(&deployment->labels, sql_text(&sql, 1)) || error_no_memory(err);
}

static bool digest_upload(const struct upload *upload, unsigned char digest[EVP_MAX_MD_SIZE], struct error *err) {
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    bool done = hash && EVP_DigestInit(hash, EVP_sha256()) &&
                EVP_DigestUpdate(hash, upload->deployment.key, DEPLOYMENT_KEY_SIZE) &&
                EVP_DigestUpdate(hash, &(unsigned char){upload->type}, 1) &&
                EVP_DigestUpdate(hash, upload->labels.data, upload->labels.length) &&
                EVP_DigestUpdate(hash, upload->bytes.data, upload->bytes.length) && EVP_DigestFinal(hash, digest, NULL);
    EVP_MD_CTX_free(hash);
    return done || error_no_memory(err);
}

/* A retry of a scheduled profile has the same name. An offline one has no name, so its content tells. */
static bool find_repeat(sqlite3 *db, struct upload *upload, const unsigned char *digest, bool *found,
                        struct error *err) {
    AUTO(sql_release)
    struct sql sql = sql_prepare(db,
                                 *upload->name ? "SELECT name FROM profiles WHERE name = :name"
                                               : "SELECT name FROM profiles WHERE digest = :digest",
                                 err);
    sql_bind_text(&sql, ":name", upload->name);
    sql_bind_bytes(&sql, ":digest", digest, DIGEST_BYTES);
    if ((*found = sql_step(&sql)) && !*upload->name)
        snprintf(upload->name, sizeof upload->name, "%s", sql_text(&sql, 0));
    return !sql.failed;
}

static bool check_room(sqlite3 *db, size_t bytes, struct error *err) {
    struct statvfs disk;
    if (statvfs(sqlite3_db_filename(db, "main"), &disk) != 0 || disk.f_blocks == 0 /* it does not say */ ||
        disk.f_bavail * disk.f_frsize >= STORE_RESERVE_BYTES + bytes)
        return true;
    int64_t reusable;
    return sql_number(db, "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size", &reusable,
                      err) &&
           ((size_t)reusable >= 2 * bytes || sql_disk_full(err));
}

static bool insert(sqlite3 *db, struct upload *upload, const struct pprof_summary *summary, const unsigned char *digest,
                   struct error *err) {
    if (!check_room(db, upload->bytes.length, err))
        return false;
    if (!*upload->name)
        model_random_id(upload->name, 2 * DIGEST_BYTES + 1);
    AUTO(sql_release)
    struct sql row = sql_prepare(
        db,
        "INSERT INTO profiles (name, deployment, owner, size, type, start, duration, total, min_age, max_age, digest,"
        " labels, pod) SELECT :name, id, namespace, :size, :type, :start, :duration, :total, :min_age, :max_age,"
        " :digest, :labels, " ITS_POD " FROM deployments WHERE key = :key",
        err);
    sql_bind_text(&row, ":name", upload->name);
    sql_bind_text(&row, ":key", upload->deployment.key);
    sql_bind_text(&row, ":labels", buffer_text(&upload->labels));
    sql_bind_number(&row, ":size", (int64_t)(upload->bytes.length + upload->labels.length) + ROW_BYTES);
    sql_bind_number(&row, ":type", upload->type);
    sql_bind_number(&row, ":start", upload->start);
    sql_bind_number(&row, ":duration", upload->duration);
    sql_bind_number(&row, ":total", summary->total);
    sql_bind_number(&row, ":min_age", summary->min_age);
    sql_bind_number(&row, ":max_age", summary->max_age);
    sql_bind_bytes(&row, ":digest", digest, DIGEST_BYTES);
    if (!sql_finish(&row))
        return false;
    AUTO(sql_release) struct sql body = sql_prepare(db, "INSERT INTO bodies VALUES (last_insert_rowid(), :bytes)", err);
    sql_bind_bytes(&body, ":bytes", upload->bytes.data, upload->bytes.length);
    return sql_finish(&body);
}

static bool measure(struct store_writer *store, struct error *err) {
    int64_t bytes;
    if (!sql_number(store->db,
                    "SELECT (page_count - freelist_count) * page_size"
                    " FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
                    &bytes, err))
        return false;
    store->bytes = bytes;
    return true;
}

/* Removes up to a batch of profiles, until the store is under its cap. Each is the oldest of the namespace that holds
 * the most, so that no namespace can push out a smaller one's. The profile named `keep` stays. */
static bool evict(struct store_writer *store, const char *keep, int64_t *count, struct error *err) {
    for (*count = 0; measure(store, err); ++*count) {
        if (store->bytes <= store->limits.max_bytes || *count == PRUNE_BATCH)
            return true;
        AUTO(sql_release)
        struct sql oldest = sql_prepare(
            store->db,
            "DELETE FROM profiles WHERE id = (SELECT"
            " (SELECT id FROM profiles WHERE owner = holdings.owner AND name != :keep ORDER BY start) AS oldest"
            " FROM holdings WHERE oldest IS NOT NULL ORDER BY size DESC)",
            err);
        sql_bind_text(&oldest, ":keep", keep);
        if (!sql_finish(&oldest) || sqlite3_changes(store->db) == 0)
            return !oldest.failed;
    }
    return false;
}

/* The pprof knows its real length and, for an offline profile, when it was taken. */
static bool settle_times(const struct store_writer *store, struct upload *upload, const struct pprof_summary *summary,
                         int64_t now, struct error *err) {
    if (summary->duration_nanos > 0)
        upload->duration = summary->duration_nanos;
    if (!*upload->name)
        upload->start = summary->time_nanos;
    if (upload->start <= 0 || upload->start > now + CLOCK_SKEW)
        upload->start = now;
    return now - upload->start < store->limits.retention ||
           error_set(err, EINVAL, "the profile was taken %.1f days ago, and the collector keeps %.4g days",
                     (double)(now - upload->start) / DAY, (double)store->limits.retention / DAY);
}

bool store_add(struct store_writer *store, struct upload *upload, const char *namespace, int64_t now,
               struct error *err) {
    sqlite3 *db = store->db;
    struct pprof_summary summary;
    if (!pprof_summarize(upload->bytes.data, upload->bytes.length, &summary, err))
        return error_wrap(err, "profileBytes");
    if (!settle_times(store, upload, &summary, now, err) || !sql_run(db, "BEGIN IMMEDIATE", err))
        return false;
    unsigned char digest[EVP_MAX_MD_SIZE];
    bool is_repeat = false;
    int64_t evicted = 0;
    bool added =
        (*upload->name ? load_deployment(db, &upload->deployment, namespace, err)
                       : find_or_add(store, &upload->deployment, now, err)) &&
        digest_upload(upload, digest, err) && find_repeat(db, upload, digest, &is_repeat, err) &&
        (is_repeat || (insert(db, upload, &summary, digest, err) && evict(store, upload->name, &evicted, err)));
    if (!sql_end_transaction(db, added, err))
        return false;
    store->evicted += evicted;
    store->repeated += is_repeat;
    store->stored += !is_repeat;
    return true;
}

static bool expire(struct store_writer *store, int64_t now, int64_t *count, struct error *err) {
    AUTO(sql_release)
    struct sql profiles = sql_prepare(
        store->db, "DELETE FROM profiles WHERE id IN (SELECT id FROM profiles WHERE start < :oldest LIMIT :batch)",
        err);
    sql_bind_number(&profiles, ":oldest", now - store->limits.retention);
    sql_bind_number(&profiles, ":batch", PRUNE_BATCH);
    if (!sql_finish(&profiles))
        return false;
    *count = sqlite3_changes(store->db);
    /* A deployment stays while it counts against the quota, or an agent may hold one of its names. */
    AUTO(sql_release)
    struct sql deployments = sql_prepare(store->db,
                                         "DELETE FROM deployments WHERE seen < :idle"
                                         " AND NOT EXISTS (SELECT 1 FROM profiles WHERE deployment = deployments.id)",
                                         err);
    sql_bind_number(&deployments, ":idle", now - 2 * DAY);
    return sql_finish(&deployments);
}

/* Uploads reuse free pages. The file shrinks only when it is larger than the cap, which has then been lowered. */
static bool shrink(struct store_writer *store, bool *more, struct error *err) {
    int64_t file_bytes;
    if (!sql_number(store->db, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", &file_bytes,
                    err))
        return false;
    *more = file_bytes > store->limits.max_bytes && file_bytes > store->bytes;
    return !*more || sql_run(store->db, "PRAGMA incremental_vacuum(1000)", err);
}

bool store_prune(struct store_writer *store, int64_t now, bool *more, struct error *err) {
    int64_t expired = 0, evicted = 0;
    *more = false;
    if (!sql_run(store->db, "BEGIN IMMEDIATE", err))
        return false;
    bool pruned = expire(store, now, &expired, err) && evict(store, "", &evicted, err) && shrink(store, more, err);
    if (!sql_end_transaction(store->db, pruned, err))
        return false;
    store->expired += expired;
    store->evicted += evicted;
    *more |= expired == PRUNE_BATCH || evicted == PRUNE_BATCH;
    return true;
}
