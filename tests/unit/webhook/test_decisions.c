#include "tests/unit/check.h"

#include <glob.h>

#include "common/file.h"
#include "common/yaml/yaml.h"
#include "webhook/decisions/inject/patch.h"
#include "webhook/decisions/offline/rewrite.h"
#include "webhook/decisions/workload/quantity.h"

#define HEX "0123456789abcdef0123456789abcdef"

static bool span_is(struct span span, const char *text) {
    return span.length == strlen(text) && memcmp(span.at, text, span.length) == 0;
}

TEST(image_references_follow_the_grammar) {
    static const struct {
        const char *text, *host, *path, *tag;
        bool is_valid;
    } cases[] = {
        {"app:5000", "", "app", "5000", true},
        {"host:5000/app", "host:5000", "app", "", true},
        {"localhost/a/b:1", "localhost", "a/b", "1", true},
        {"library/a__b--c.d", "", "library/a__b--c.d", "", true},
        {"Host/app", "Host", "app", "", true},
        {"[::1]:5000/app:v1@sha256:" HEX, "[::1]:5000", "app", "v1", true},
        {"", "", "", "", false},
        {"App", "", "App", "", false},
        {"a___b", "", "a___b", "", false},
        {"a//b", "", "a//b", "", false},
        {"host:port/app", "host:port", "app", "", false},
        {"app:", "", "app", "", false},
        {"app:1+2", "", "app", "1+2", false},
        {"app:.1", "", "app", ".1", false},
        {"app:1@sha256:abc", "", "app", "1", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct image_reference image;
        if (image_reference_parse(cases[i].text, &image) != cases[i].is_valid || !span_is(image.host, cases[i].host) ||
            !span_is(image.path, cases[i].path) || !span_is(image.tag, cases[i].tag))
            fail_msg("misread \"%s\"", cases[i].text);
    }
}

TEST(quantities_compare_by_value) {
    static const struct {
        const char *text;
        int64_t thousandths; /* -1: malformed */
    } cases[] = {{"1", 1000},      {"1000m", 1000},  {"1e0", 1000}, {"0.1", 100}, {".5", 500},       {"1.1", 1100},
                 {"1Ki", 1024000}, {"1E3", 1000000}, {"100u", 1},   {"0", 0},     {"9E", INT64_MAX}, {"", -1},
                 {"-1", -1},       {"1MB", -1},      {"1 Mi", -1},  {"1e", -1},   {"Mi", -1},        {"1.2.3", -1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t value;
        if ((quantity_parse(cases[i].text, &value) ? value : -1) != cases[i].thousandths)
            fail_msg("misread \"%s\"", cases[i].text);
    }
}

TEST(a_version_is_forgotten_a_day_after_it_was_last_seen) {
    struct ledger ledger = {0};
    const struct deployment one = {"shop", "cart", "1"}, two = {"shop", "cart", "2"}, elsewhere = {"sho", "pcart", "1"};
    ledger_record(&ledger, &one, 100);
    ledger_record(&ledger, &two, 100);
    ledger_record(&ledger, &two, 200);
    ledger_record(&ledger, &two, 150);
    ledger_record(&ledger, &(struct deployment){"shop", "cart", VERSION_OVER_BUDGET}, 200);
    ledger_expire(&ledger, 99);
    assert_int_equal(ledger_count(&ledger, &one), 2);
    assert_int_equal(ledger_count(&ledger, &elsewhere), 0);
    ledger_expire(&ledger, 199);
    assert_false(ledger_has(&ledger, &one));
    assert_true(ledger_has(&ledger, &two));
    assert_int_equal(ledger_count(&ledger, &one), 1);
    ledger_expire(&ledger, 200);
    assert_int_equal(ledger.versions.count, 0);
    ledger_release(&ledger);
}

TEST(the_ledger_stops_growing_at_its_limit) {
    struct ledger ledger = {0};
    for (int i = 0; i <= LEDGER_MAX_VERSIONS; i++) {
        char version[16];
        snprintf(version, sizeof version, "%d", i);
        ledger_record(&ledger, &(struct deployment){"a", "b", version}, 1);
    }
    assert_int_equal(ledger.versions.count, LEDGER_MAX_VERSIONS);
    ledger_release(&ledger);
}

static const struct json_writer *value_of(struct patch *patch, const char *json) {
    struct json_writer *value = patch_new_value(patch);
    json_write_json(value, NULL, json);
    return value;
}

TEST(a_patch_escapes_keys_makes_parents_once_and_skips_what_is_so) {
    struct patch patch = {.document = cJSON_Parse("{\"list\":[1,3],\"same\":\"x\"}")};
    patch_set(&patch, "/a", "b/~", value_of(&patch, "1"));
    patch_set_text(&patch, "", "same", "x");
    patch_insert(&patch, "/a", "new", PATCH_APPEND, value_of(&patch, "1"));
    patch_insert(&patch, "/a", "new", PATCH_APPEND, value_of(&patch, "2"));
    patch_insert(&patch, "", "list", 1, value_of(&patch, "2"));
    patch_remove(&patch, "/list", "0");
    patch_remove(&patch, "/absent", "key");
    assert_string_equal(patch.operations.data, "{\"op\":\"add\",\"path\":\"/a\",\"value\":{}},"
                                               "{\"op\":\"add\",\"path\":\"/a/b~1~0\",\"value\":1},"
                                               "{\"op\":\"add\",\"path\":\"/a/new\",\"value\":[1]},"
                                               "{\"op\":\"add\",\"path\":\"/a/new/-\",\"value\":2},"
                                               "{\"op\":\"add\",\"path\":\"/list/1\",\"value\":2},"
                                               "{\"op\":\"remove\",\"path\":\"/list/0\"}");
    struct buffer text = {0};
    json_append(&text, patch.document);
    assert_string_equal(text.data, "{\"list\":[2,3],\"same\":\"x\",\"a\":{\"b/~\":1,\"new\":[1,2]}}");
    assert_false(patch.failed);
    patch_set(&patch, "", "bad", value_of(&patch, "{not JSON"));
    assert_true(patch.failed);
    buffer_release(&text);
    cJSON_Delete(patch.document);
    patch_release(&patch);
}

TEST(explicit_keys_and_earlier_merges_win) {
    static const char text[] =
        "a: &a {x: 1, y: 1, z: 1}\nb: &b {y: 2, z: 2}\nc:\n  z: 3\n  <<: [*b, *a]\n  '<<': kept\n";
    struct error err;
    cJSON *root = yaml_parse(text, strlen(text), &err);
    struct buffer out = {0};
    json_append(&out, json_get(root, "c"));
    assert_string_equal(out.data, "{\"z\":3,\"<<\":\"kept\",\"y\":2,\"x\":1}");
    assert_int_equal(yaml_line(json_at(root, "c", "z")), 4);
    buffer_release(&out);
    cJSON_Delete(root);
}

struct tally {
    const struct settings *settings;
    size_t with_sidecar, bytes;
};

static bool inject_and_count(void *context, struct manifest *manifest, struct error *err) {
    struct tally *tally = context;
    tally->with_sidecar += manifest->plan.needs_sidecar;
    return manifest_inject(manifest, tally->settings, err);
}

static void count_bytes(void *tally, UNUSED const char *bytes, size_t count) {
    ((struct tally *)tally)->bytes += count;
}

/* The integration tests judge the results; this puts the same paths under the sanitizers. */
TEST(every_case_is_injected_without_a_leak) {
    struct error err;
    struct policy *policy = policy_load(NULL, NULL, &err);
    struct settings *settings = settings_load(NULL, DEFAULT_IMAGE, NULL, &err);
    struct manifests manifests = {.default_namespace = "shop", .policy = policy, .settings = settings};
    glob_t files;
    assert_int_equal(glob("tests/cases/pods/*.yaml", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct buffer text = {0};
        assert_true(file_read(files.gl_pathv[i], 1 << 20, &text, &err) &&
                    manifests_add(&manifests, "case", text.data, text.length, &err));
        buffer_release(&text);
    }
    struct tally tally = {.settings = settings};
    assert_true(manifests_visit(&manifests, inject_and_count, &tally, &err));
    assert_int_equal(tally.with_sidecar, files.gl_pathc - 1); /* all but not-injectable.yaml */
    assert_true(manifests_rewrite(&manifests, REWRITE_YAML, count_bytes, &tally, &err) && tally.bytes);
    globfree(&files);
    manifests_release(&manifests);
    settings_free(settings);
    policy_free(policy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(image_references_follow_the_grammar),
        cmocka_unit_test(quantities_compare_by_value),
        cmocka_unit_test(a_version_is_forgotten_a_day_after_it_was_last_seen),
        cmocka_unit_test(the_ledger_stops_growing_at_its_limit),
        cmocka_unit_test(a_patch_escapes_keys_makes_parents_once_and_skips_what_is_so),
        cmocka_unit_test(explicit_keys_and_earlier_merges_win),
        cmocka_unit_test(every_case_is_injected_without_a_leak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
