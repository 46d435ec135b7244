#include "tests/unit/check.h"

#include <string.h>

#include "common/kube_events.h"

static const struct kube_event example = {.about = {"apps/v1", "Deployment", "shop", "cart", "uid-1"},
                                          .reporter = "podprof-webhook",
                                          .reason = "Floating",
                                          .message = "a \"tag\"",
                                          .is_warning = true};

static cJSON *written(const struct kube_event *event, int64_t now) {
    struct buffer out = {0};
    assert_true(kube_event_append(&out, event, now));
    cJSON *json = json_parse(out.data, out.length, &(struct error){0});
    assert_non_null(json);
    buffer_release(&out);
    return json;
}

static bool share_a_name(const struct kube_event *one, const struct kube_event *other) {
    cJSON *first = written(one, 0), *second = written(other, INT64_MAX);
    bool is_same = cJSON_Compare(json_at(first, "metadata", "name"), json_at(second, "metadata", "name"), true);
    cJSON_Delete(first);
    cJSON_Delete(second);
    return is_same;
}

TEST(only_the_same_news_of_the_same_object_shares_a_name) {
    struct kube_event recreated = example, reworded = example, other_reason = example, known = example;
    recreated.about.uid = "uid-2";
    reworded.message = "another";
    other_reason.reason = "Missing";
    assert_true(share_a_name(&example, &example));
    assert_false(share_a_name(&example, &recreated));
    assert_false(share_a_name(&example, &reworded));
    assert_false(share_a_name(&example, &other_reason));
    struct kube_event milder = example;
    milder.is_warning = false;
    assert_false(share_a_name(&example, &milder));
    known.identity = reworded.identity = "v2";
    assert_true(share_a_name(&known, &reworded));
}

TEST(the_longest_name_and_a_longer_message_are_cut_to_what_the_cluster_takes) {
    char name[254] = "", message[2001] = "";
    memset(name, 'a', 253);
    name[235] = '-';
    for (size_t i = 0; i < 2000; i++)
        message[i] = "\xc3\xa9"[i % 2];
    struct kube_event event = example;
    event.about.name = name;
    event.message = message;
    cJSON *json = written(&event, 0);
    const char *own_name = json_text(json_get(json, "metadata"), "name", "");
    assert_int_equal(strlen(own_name), 252);
    assert_null(strstr(own_name, "-."));
    assert_string_equal(json_text(json_get(json, "involvedObject"), "name", ""), name);
    assert_string_equal(json_text(json, "message", "") + 1018, "\xc3\xa9...");
    cJSON_Delete(json);
}

TEST(an_event_that_the_cluster_already_has_counts_as_posted) {
    struct error err;
    assert_true(kube_event_result(&(struct http_reply){.status = 409, .body = {.data = "{}", .length = 2}}, &err));
    assert_false(kube_event_result(&(struct http_reply){.status = 403, .body = {.data = "{}", .length = 2}}, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_same_news_of_the_same_object_shares_a_name),
        cmocka_unit_test(the_longest_name_and_a_longer_message_are_cut_to_what_the_cluster_takes),
        cmocka_unit_test(an_event_that_the_cluster_already_has_counts_as_posted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
