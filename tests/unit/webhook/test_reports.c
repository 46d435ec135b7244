#include "tests/unit/check.h"

#include "webhook/decisions/reports/policy_report.h"

#define META(name, more) "\"metadata\":{\"namespace\":\"%s\",\"name\":\"" name "\",\"uid\":\"uid-" name "\"" more "}"
#define ON "\"podprof.dev/enabled\":\"true\""
#define SPEC(tag) "\"spec\":{\"containers\":[{\"name\":\"app\",\"command\":[\"x\"],\"image\":\"cart:" tag "\"}]}"
#define WORKLOAD(name, tag, more)                                                                                      \
    "{" META(name, ",\"annotations\":{" ON "}" more) ",\"spec\":{\"template\":{" SPEC(tag) "}}}"
#define OWNER(api, kind, name)                                                                                         \
    ",\"ownerReferences\":[{\"controller\":true,\"apiVersion\":\"" api "\",\"kind\":\"" kind "\",\"name\":\"" name     \
    "\"}]"
#define POD(name, tag, annotations, more) "{" META(name, ",\"annotations\":{" ON annotations "}" more) "," SPEC(tag) "}"
#define OVER_BUDGET                                                                                                    \
    ",\"podprof.dev/status\":\"{\\\"containers\\\":[{\\\"name\\\":\\\"app\\\",\\\"service\\\":\\\"cart\\\","           \
    "\\\"version\\\":\\\"over-budget\\\",\\\"overBudget\\\":true}]}\""
#define OF_CART ",\"labels\":{\"pod-template-hash\":\"7d9f\"}" OWNER("apps/v1", "ReplicaSet", "cart-7d9f")

static struct plan_inputs inputs;

static bool note(struct casebook *book, const char *kind_name, const char *namespace, const char *text) {
    const char *hole = strstr(text, "%s");
    struct buffer json = {0};
    buffer_printf(&json, "%.*s%s%s", (int)(hole - text), text, namespace, hole + 2);
    cJSON *object = cJSON_Parse(json.data);
    assert_non_null(object);
    const struct workload_kind *kind = workload_kind_find("", kind_name);
    struct case_draft draft = {0};
    assert_true(case_judge(kind, "v1", object, &inputs, &draft));
    bool has_room = casebook_note(book, kind, &draft);
    case_draft_release(&draft);
    cJSON_Delete(object);
    buffer_release(&json);
    return has_room;
}

static cJSON *report_of(const struct casebook *book, const char *namespace) {
    struct policy_report report = {0};
    assert_true(policy_report_make(book, namespace, "owner", &report));
    cJSON *json = cJSON_Parse(buffer_text(&report.json));
    policy_report_release(&report);
    return json;
}

static void expect_results(const struct casebook *book, const char *namespace, const char *expected) {
    cJSON *report = report_of(book, namespace), *result;
    struct buffer said = {0};
    cJSON_ArrayForEach (result, json_get(report, "results")) {
        const cJSON *about = json_get(result, "resources")->child;
        buffer_printf(&said, "%s/%s %s %s;", json_text(about, "kind", ""), json_text(about, "name", ""),
                      json_text(result, "rule", ""), json_text(result, "result", ""));
    }
    assert_string_equal(buffer_text(&said), expected);
    buffer_release(&said);
    cJSON_Delete(report);
}

TEST(each_finding_is_told_once_to_the_object_that_people_edit) {
    struct casebook book = {0};
    note(&book, "Pod", "shop", POD("cart-7d9f-a", "latest", OVER_BUDGET, OF_CART));
    note(&book, "Pod", "shop", POD("cart-7d9f-b", "latest", OVER_BUDGET, OF_CART));
    expect_results(&book, "shop", "ReplicaSet/cart-7d9f over-budget warn;");
    note(&book, "Deployment", "shop", WORKLOAD("cart", "1.0", ""));
    expect_results(&book, "shop", "Deployment/cart over-budget warn;");

    note(&book, "CronJob", "shop-2", "{" META("nightly", "") "}");
    note(&book, "Job", "shop-2", WORKLOAD("nightly-1", "latest", OWNER("batch/v1", "CronJob", "nightly")));
    expect_results(&book, "shop-2", "");

    note(&book, "Pod", "prod", POD("db-0", "latest", "", OWNER("apps.kruise.io/v1beta1", "StatefulSet", "db")));
    note(&book, "Pod", "prod", POD("db-1", "latest", "", OWNER("apps.kruise.io/v1beta1", "StatefulSet", "db")));
    expect_results(&book, "prod", "StatefulSet/db mutable fail;");
    casebook_release(&book);
}

TEST(a_fresh_list_drops_what_has_gone_and_repeats_no_announcement) {
    struct casebook book = {0};
    const struct workload_kind *kind = workload_kind_find("", "Deployment");
    note(&book, "Deployment", "shop", WORKLOAD("kept", "latest", ""));
    note(&book, "Deployment", "shop", WORKLOAD("gone", "latest", ""));
    note(&book, "Job", "shop", WORKLOAD("other", "latest", ""));
    casebook_find(&book, "shop Deployment kept")->due = 7;
    casebook_doubt(&book, kind);
    note(&book, "Deployment", "shop", WORKLOAD("kept", "latest", ""));
    casebook_drop_doubted(&book, kind);
    expect_results(&book, "shop", "Deployment/kept mutable warn;Job/other mutable warn;");
    assert_int_equal(casebook_find(&book, "shop Deployment kept")->due, 7);
    casebook_release(&book);
}

TEST(a_namespace_with_too_many_findings_leaves_room_for_the_others) {
    struct casebook book = {0};
    char text[512];
    int kept = 0;
    do
        snprintf(text, sizeof text,
                 "{\"metadata\":{\"namespace\":\"%%s\",\"name\":\"p%d\",\"annotations\":{" ON "}}," SPEC("latest") "}",
                 kept);
    while (note(&book, "Pod", "crowd", text) && ++kept);
    assert_in_range(book.bytes, CASEBOOK_MAX_NAMESPACE_BYTES - 1024, CASEBOOK_MAX_NAMESPACE_BYTES);
    assert_true(note(&book, "Pod", "shop", text));
    cJSON *report = report_of(&book, "crowd");
    assert_int_equal(cJSON_GetArraySize(json_get(report, "results")), POLICY_REPORT_MAX_RESULTS);
    assert_int_equal(json_number(json_get(report, "summary"), "warn", 0), kept);
    cJSON_Delete(report);
    casebook_release(&book);
}

int main(void) {
    const char *text = "{mode: warn, rules: [{namespaces: [prod], mode: deny}]}";
    struct error err;
    AUTO(release_policy) struct policy *policy = policy_parse(text, strlen(text), &err);
    AUTO(release_settings) struct settings *settings = settings_parse("", 0, DEFAULT_IMAGE, &err);
    inputs = (struct plan_inputs){.policy = policy, .settings = settings, .has_lookup = true};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_finding_is_told_once_to_the_object_that_people_edit),
        cmocka_unit_test(a_fresh_list_drops_what_has_gone_and_repeats_no_announcement),
        cmocka_unit_test(a_namespace_with_too_many_findings_leaves_room_for_the_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
