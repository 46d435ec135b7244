#include "collector/store/write.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>

#include "collector/store/evict.h"
#include "collector/store/points.h"
#include "collector/store/sums.h"
#include "collector/store/terms.h"
#include "common/pprof/pprof.h"
#include "contract/labels.h"

enum {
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

static bool insert_bytes(sqlite3 *db, const char *statement, int64_t id, const struct buffer *bytes,
                         struct error *err) {
    AUTO(sql_release) struct sql sql = sql_prepare(db, statement, err);
    sql_bind_number(&sql, ":id", id);
    sql_bind_bytes(&sql, ":bytes", bytes->data, bytes->length);
    return sql_finish(&sql);
}

static bool make_stacks(const struct store_writer *store, const struct upload *upload, int64_t deployment,
                        struct buffer *out, struct error *err) {
    AUTO(vocabulary_close) struct vocabulary vocabulary = {0};
    return vocabulary_open(&vocabulary, store, deployment, upload->start, err) &&
           tally_profile(upload->bytes.data, upload->bytes.length, vocabulary_as_dictionary(&vocabulary), out, err);
}

/* What an upload becomes. */
struct entry {
    struct pprof_summary summary;
    unsigned char digest[EVP_MAX_MD_SIZE];
    struct series series;
    int64_t id;
};

static bool insert(struct store_writer *store, const struct upload *upload, struct entry *entry, int64_t now,
                   struct error *err) {
    sqlite3 *db = store->db;
    AUTO(buffer_release) struct buffer stacks = {0};
    if (!store_check_room(db, upload->bytes.length, err) ||
        !make_stacks(store, upload, entry->series.deployment, &stacks, err))
        return false;
    AUTO(sql_release)
    struct sql row = sql_prepare(
        db,
        "INSERT INTO profiles (name, deployment, owner, size, type, start, duration, total, unit, replicas, min_age,"
        " max_age, digest, labels, pod) SELECT :name, id, namespace, :size, :type, :start, :duration, :total, :unit,"
        " :replicas, :min_age, :max_age, :digest, :labels, " ITS_POD " FROM deployments WHERE key = :key",
        err);
    sql_bind_text(&row, ":name", upload->name);
    sql_bind_text(&row, ":key", upload->deployment.key);
    sql_bind_text(&row, ":labels", buffer_text(&upload->labels));
    sql_bind_number(&row, ":size", (int64_t)(upload->bytes.length + upload->labels.length + stacks.length) + ROW_BYTES);
    sql_bind_number(&row, ":type", upload->type);
    sql_bind_number(&row, ":start", upload->start);
    sql_bind_number(&row, ":duration", upload->duration);
    sql_bind_number(&row, ":total", entry->summary.total);
    sql_bind_text(&row, ":unit", entry->summary.unit);
    sql_bind_number(&row, ":replicas", upload->replicas);
    sql_bind_number(&row, ":min_age", entry->summary.min_age);
    sql_bind_number(&row, ":max_age", entry->summary.max_age);
    sql_bind_bytes(&row, ":digest", entry->digest, DIGEST_BYTES);
    if (!sql_finish(&row))
        return false;
    entry->id = sqlite3_last_insert_rowid(db);
    return insert_bytes(db, "INSERT INTO bodies VALUES (:id, :bytes)", entry->id, &upload->bytes, err) &&
           insert_bytes(db, "INSERT INTO stacks VALUES (:id, :bytes)", entry->id, &stacks, err) &&
           sums_expect(store, entry->series, entry->id, now, err);
}

static bool find_series(sqlite3 *db, const struct upload *upload, struct series *out, struct error *err) {
    AUTO(sql_release)
    struct sql sql = about_deployment(db, "SELECT id FROM deployments WHERE key = :key", &upload->deployment, 0, err);
    *out = (struct series){sql_step(&sql) ? sql_integer(&sql, 0) : 0, upload->type};
    return !sql.failed;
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
    struct entry entry = {0};
    if (!pprof_summarize(upload->bytes.data, upload->bytes.length, &entry.summary, err))
        return error_wrap(err, "profileBytes");
    if (!settle_times(store, upload, &entry.summary, now, err) || !sql_run(db, "BEGIN IMMEDIATE", err))
        return false;
    bool is_repeat = false;
    struct evictions evictions = {0};
    bool added = (*upload->name ? load_deployment(db, &upload->deployment, namespace, err)
                                : find_or_add(store, &upload->deployment, now, err)) &&
                 find_series(db, upload, &entry.series, err) && digest_upload(upload, entry.digest, err) &&
                 find_repeat(db, upload, entry.digest, &is_repeat, err) &&
                 (is_repeat || points_have(db, entry.series, upload->start, entry.digest, &is_repeat, err));
    if (!*upload->name)
        model_random_id(upload->name, 2 * DIGEST_BYTES + 1);
    if (added && !is_repeat)
        added = insert(store, upload, &entry, now, err) && evict_until_fits(store, entry.id, &evictions, err);
    if (!sql_end_transaction(db, added, err))
        return false;
    evictions_count(store, &evictions);
    store->repeated += is_repeat;
    store->stored += !is_repeat;
    return true;
}
