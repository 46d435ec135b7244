/* The back ends and the labels agree with their tables in contract/. */
#include <string.h>

#include "sidecar/backends/backend.h"
#include "tests/unit/check.h"

TEST(each_back_end_fills_what_its_row_promises) {
    for (size_t i = 0; backend_facts_at(i); i++) {
        const struct backend_facts *row = backend_facts_at(i);
        const struct backend_operations *operations = backend_operations_of(row);
        const struct advice *advice = &operations->upload.advice;
        bool stores = operations->store, uploads = operations->upload.add_profile;
        bool has_endpoint = row->needs_endpoint || row->default_endpoint;
        bool polls = operations->turns.write_poll && operations->turns.read_turn;
        bool advises = advice->server && advice->quota_cure && (advice->denial_cure || advice->explain_denial);
        if (stores == uploads || uploads != has_endpoint || polls != row->hands_out_turns || advises != uploads)
            fail_msg("%s: stores %d, uploads %d, polls %d, advises %d", row->name, stores, uploads, polls, advises);
        if (operations->size.batch_weight && (stores || !operations->size.weigh))
            fail_msg("%s: only an upload can be a batch, and its profiles must be weighed", row->name);
    }
}

TEST(a_profile_gets_every_label_of_the_table) {
    const struct sidecar_config config = {
        .containers = &(struct container_config){"app", "shop", .version = "1.0"}, .pod = "app-1", .node = "node-1"};
    struct labels labels =
        origin_labels_of_profile(&(struct origin){&config, .namespace = "shop", .zone = "west"},
                                 &(struct envelope){.language = "go", .ended = END_OOM_KILL, .captured = true});
    assert_int_equal(labels.count, LABEL_COUNT);
    for (size_t i = 0; i < LABEL_COUNT; i++)
        assert_string_equal(labels.items[i].name, profile_labels[i].name);
}

TEST(labels_stay_within_the_total_and_the_deployments_come_first) {
    char long_text[LABEL_MAX_VALUE_BYTES + 1] = {0};
    memset(long_text, 'x', LABEL_MAX_VALUE_BYTES);
    const char *name = long_text + LABEL_MAX_VALUE_BYTES - 253;
    const struct sidecar_config config = {
        .containers = &(struct container_config){"app", "s", .version = long_text}, .pod = name, .node = name};
    struct labels labels = origin_labels(&(struct origin){.config = &config, .namespace = "shop"}, 0, "go");
    for (size_t i = 0; i < labels.count; i++)
        assert_int_equal(label_is_of_deployment(labels.items[i].name), i < 3);
    assert_string_equal(labels.items[labels.count - 1].name, "pod");
    assert_in_range(labels.bytes, 0, LABELS_MAX_TOTAL_BYTES);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_back_end_fills_what_its_row_promises),
        cmocka_unit_test(a_profile_gets_every_label_of_the_table),
        cmocka_unit_test(labels_stay_within_the_total_and_the_deployments_come_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
