#include "webhook/decisions/reports/policy_report.h"

#include "common/table.h"

struct report_results {
    struct table seen; /* of each result's JSON */
    unsigned failures;
    bool failed;
};

static void release_report_results(struct report_results *results) {
    table_release(&results->seen);
}

static void add_case(struct report_results *all, const char *results_json, const char *about) {
    AUTO(release_json) cJSON *results = json_parse(results_json, strlen(results_json), &(struct error){0});
    all->failed |= !results;
    const cJSON *result, *member;
    cJSON_ArrayForEach (result, results) {
        AUTO(buffer_release) struct buffer text = {0};
        struct json_writer json = {.out = &text};
        json_begin_object(&json, NULL);
        cJSON_ArrayForEach (member, result)
            json_write_tree(&json, member->string, member);
        json_begin_array(&json, "resources");
        json_write_json(&json, NULL, about);
        json_end_array(&json);
        json_end_object(&json);
        bool is_new = false;
        all->failed |= text.failed || table_add(&all->seen, text.data, text.length, &is_new) == TABLE_NONE;
        all->failures += is_new && text_is(json_text(result, "result", ""), "fail");
    }
}

/* The summary counts also the results that there is no room for. */
static void write_content(struct json_writer *json, const struct report_results *results) {
    json_begin_object(json, "summary");
    json_write_integer(json, "fail", results->failures);
    json_write_integer(json, "warn", results->seen.count - results->failures);
    for (const char *const *unused = WORDS("pass", "error", "skip"); *unused; unused++)
        json_write_integer(json, *unused, 0);
    json_end_object(json);
    json_begin_array(json, "results");
    for (uint32_t id = 0; id < results->seen.count && id < POLICY_REPORT_MAX_RESULTS; id++)
        json_write_json(json, NULL, table_key(&results->seen, id, NULL));
    json_end_array(json);
}

static void write_identity(struct json_writer *json, const char *namespace, const char *owner_uid) {
    json_write_text(json, "name", POLICY_REPORT_NAME);
    json_write_text(json, "namespace", namespace);
    json_begin_object(json, "labels");
    json_write_text(json, "app.kubernetes.io/managed-by", "podprof");
    json_end_object(json);
    json_begin_array(json, "ownerReferences");
    json_begin_object(json, NULL);
    json_write_text(json, "apiVersion", "rbac.authorization.k8s.io/v1");
    json_write_text(json, "kind", "ClusterRole");
    json_write_text(json, "name", POLICY_REPORT_OWNER);
    json_write_text(json, "uid", owner_uid);
    json_end_object(json);
    json_end_array(json);
}

/* Of all that is written so far. */
static void take_digest(struct policy_report *report) {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)buffer_text(&report->json), report->json.length, digest);
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(report->digest + 2 * i, 3, "%02x", digest[i]);
}

bool policy_report_make(const struct casebook *book, const char *namespace, const char *owner_uid,
                        struct policy_report *out) {
    AUTO(release_report_results) struct report_results results = {0};
    struct case_range range = casebook_namespace(book, namespace);
    for (size_t i = range.first; i < range.end; i++)
        if (!casebook_is_silent(book, i))
            add_case(&results, book->cases[i]->results, casebook_about(book, book->cases[i]));
    if (results.failed || !results.seen.count)
        return !results.failed;
    struct json_writer json = {.out = &out->json};
    json_begin_object(&json, NULL);
    json_write_text(&json, "apiVersion", POLICY_REPORT_API);
    json_write_text(&json, "kind", "PolicyReport");
    write_content(&json, &results);
    json_begin_object(&json, "metadata");
    write_identity(&json, namespace, owner_uid);
    take_digest(out);
    json_begin_object(&json, "annotations");
    json_write_text(&json, POLICY_REPORT_DIGEST, out->digest);
    json_end_object(&json);
    json_end_object(&json);
    json_end_object(&json);
    return !out->json.failed;
}

void policy_report_release(struct policy_report *report) {
    buffer_release(&report->json);
}
