#include "tests/unit/check.h"

#include "webhook/decisions/offline/audit.h"

#define POD(namespace, annotations, init)                                                                              \
    "{\"apiVersion\":\"v1\",\"kind\":\"Pod\",\"metadata\":{\"name\":\"p\",\"namespace\":\"" namespace "\","            \
                                                                                                      "\"annotations"  \
                                                                                                      "\":"            \
                                                                                                      "{" annotations  \
                                                                                                      "}},\"spec\":{"  \
                                                                                                      "\"initContaine" \
                                                                                                      "rs\":[" init    \
                                                                                                      "],"             \
                                                                                                      "\"containers\"" \
                                                                                                      ":[{\"name\":"   \
                                                                                                      "\"app\","       \
                                                                                                      "\"image\":"     \
                                                                                                      "\"cart:1.0\"}]" \
                                                                                                      "}}"
#define ON "\"podprof.dev/enabled\":\"true\""
#define STATUS(json) ON ",\"podprof.dev/status\":\"" json "\""
#define SIDECAR(backend)                                                                                               \
    "{\"name\":\"podprof\",\"image\":\"podprof:1\",\"env\":[{\"name\":\"PODPROF_CONFIG\","                             \
    "\"value\":\"{\\\"backend\\\":{\\\"kind\\\":\\\"" backend "\\\"}}\"}]}"
#define INJECTED STATUS("{\\\"injected\\\":true}")

TEST(a_pod_is_listed_with_its_true_reason) {
    static const struct {
        const char *name, *pod;
        enum audit_topic topic;
        const char *words; /* NULL if the list is to be empty */
    } cases[] = {
        {"the install's back end", POD("shop", INJECTED, SIDECAR("google")), AUDIT_OUTDATED, NULL},
        {"an earlier back end", POD("shop", INJECTED, SIDECAR("collector")), AUDIT_OUTDATED, "kind is \"collector\""},
        {"a sidecar of one's own", POD("shop", "", SIDECAR("collector")), AUDIT_OUTDATED, NULL},
        {"out of scope", POD("kube-system", ON, ""), AUDIT_NOT_INJECTED, "excludedNamespaces"},
        {"out of scope and content", POD("kube-system", "", ""), AUDIT_COVERAGE, NULL},
        {"never seen", POD("shop", ON, ""), AUDIT_NOT_INJECTED, "webhook was down"},
        {"seen and passed over", POD("shop", STATUS("{\\\"containers\\\":[{\\\"reasons\\\":[\\\"no room\\\"]}]}"), ""),
         AUDIT_NOT_INJECTED, "no room"},
    };
    const char *text = "config: {backend: {kind: google}}";
    struct error err;
    struct policy *policy = policy_parse("", 0, &err);
    struct settings *settings = settings_parse(text, strlen(text), "podprof:1", &err);
    cJSON *excluded = cJSON_Parse("[\"kube-system\"]");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct audit audit = {policy, settings, .image = "podprof:1", .are_settings_known = true, .excluded = excluded};
        cJSON *pod = cJSON_Parse(cases[i].pod);
        assert_non_null(pod);
        audit_add_object(&audit, pod, pod, &(struct object_facts){.delivery = DELIVERY_YES});
        assert_true(audit_finish(&audit, &err));
        const cJSON *first = json_get(audit.report, audit_topic_keys[cases[i].topic])->child;
        const char *message = json_text(first, "message", "");
        if (cases[i].words ? !strstr(message, cases[i].words) : first != NULL)
            fail_msg("%s: %s", cases[i].name, message);
        audit_release(&audit);
        cJSON_Delete(pod);
    }
    cJSON_Delete(excluded);
    settings_free(settings);
    policy_free(policy);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_pod_is_listed_with_its_true_reason)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
