#include <string.h>

#include "common/clock.h"
#include "sidecar/config.h"
#include "sidecar/memory.h"
#include "tests/unit/check.h"

#define APP "\"containers\":[{\"name\":\"app\"}]"
#define GOOGLE APP ",\"backend\":{\"kind\":\"google\"}"

TEST(what_is_left_out_or_empty_takes_its_default) {
    struct sidecar_config config;
    struct error err;
    assert_true(
        sidecar_config_parse("{" APP ",\"memoryLimit\":67108864,\"novelty\":1,\"schedule\":{\"kind\":\"\"},"
                             "\"backend\":{\"endpoint\":\"https://c.example//\",\"credentials\":{},\"ca\":null}}",
                             &config, &err));
    assert_string_equal(config.containers[0].service, "app");
    assert_int_equal(config.containers[0].types, PROFILE_ALL_TYPES);
    assert_string_equal(config.backend.endpoint, "https://c.example");
    assert_string_equal(config.backend.project, "podprof");
    assert_null(config.backend.credentials);
    assert_int_equal(config.schedule.kind, SCHEDULE_SERVER);
    assert_int_equal(config.schedule.window, 10 * SECOND);
    assert_int_equal(config.retry_delay, 60 * SECOND);
    assert_int_equal(config.queue_bytes, 8 << 20);
    sidecar_config_release(&config);
}

TEST(a_mistake_is_named_and_spares_the_containers_if_it_can) {
    static const struct {
        const char *json, *words;
        size_t containers;
    } cases[] = {
        {"", "empty", 0},
        {"[]", "a JSON object", 0},
        {"{}", "containers must be a list of 1 to 64", 0},
        {"{\"containers\":[7]}", "containers[0].name", 0},
        {"{\"containers\":[{\"name\":\"../x\"}]}", "containers[0].name", 0},
        {"{\"containers\":[{\"name\":\"a\",\"service\":\"a/b\"}]}", "containers[0].service", 0},
        {"{\"containers\":[{\"name\":\"a\"},{\"name\":\"a\"}]}", "containers[1].name must be unlike", 0},
        {"{\"containers\":[{\"name\":\"a\",\"types\":[\"gpu\"]}]}", "containers[0].types", 0},
        {"{\"containers\":[{\"name\":\"a\",\"pprofPort\":70000}]}", "from 0 to 65535", 0},
        {"{" APP "}", "backend.endpoint must be a URL", 1},
        {"{" APP ",\"backend\":{\"kind\":\"s3\"}}", "collector, google, pyroscope or files", 1},
        {"{" APP ",\"backend\":{\"endpoint\":\"https://me:secret@host\"}}", "no password", 1},
        {"{" APP ",\"backend\":{\"kind\":\"files\"}}", "backend.folder", 1},
        {"{" APP ",\"backend\":{\"kind\":\"files\",\"folder\":\"x\"},\"schedule\":{\"kind\":\"server\"}}",
         "local or whole-run: only the collector and Google hand out turns", 1},
        {"{" GOOGLE ",\"schedule\":{\"windowSeconds\":61}}", "no more than intervalSeconds", 1},
        {"{" GOOGLE ",\"schedule\":{\"intervalSeconds\":\"60\"}}", "schedule.intervalSeconds must be a number", 1},
        {"{" GOOGLE ",\"memoryLimit\":67108864,\"queueBytes\":67108864}", "to 16777216", 1},
        {"{" GOOGLE ",\"job\":1}", "job must be true or false", 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sidecar_config config;
        struct error err;
        if (sidecar_config_parse(cases[i].json, &config, &err) || !strstr(err.text, cases[i].words) ||
            config.container_count != cases[i].containers)
            fail_msg("%s: got \"%s\" and %zu containers", cases[i].json, err.text, config.container_count);
        assert_string_equal(config.volume, "/podprof");
        sidecar_config_release(&config);
    }
}

TEST(every_setting_is_read_and_held_to_its_type) {
    for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
        const struct setting_facts *row = &sidecar_settings[id];
        cJSON *top = cJSON_Parse("{" GOOGLE ",\"schedule\":{}}");
        cJSON *holder = row->section ? json_get(top, row->section->key) : top;
        if (cJSON_IsArray(holder))
            holder = holder->child;
        cJSON_DeleteItemFromObjectCaseSensitive(holder, row->key);
        cJSON_AddItemToObject(holder, row->key,
                              row->type == SETTING_IS_FLAG ? cJSON_CreateNumber(1) : cJSON_CreateTrue());
        char *json = cJSON_Print(top), wanted[64];
        snprintf(wanted, sizeof wanted, "%s must be", row->key);
        struct sidecar_config config;
        struct error err;
        if (sidecar_config_parse(json, &config, &err) || !strstr(err.text, wanted))
            fail_msg("%s: got \"%s\"", row->key, err.text);
        sidecar_config_release(&config);
        cJSON_Delete(top);
        free(json);
    }
}

TEST(the_cap_and_the_queue_leave_room_under_the_limit) {
    for (size_t limit = 32 << 20; limit <= (size_t)4 << 30; limit *= 2) {
        size_t cap = memory_cap(limit, limit / 4);
        assert_in_range(cap, limit / 3, limit - limit / 4 - (8 << 20));
    }
    assert_int_equal(memory_cap(4 << 20, 1 << 20), 8 << 20); /* less could not even start */
}

TEST(what_the_kernel_keeps_comes_out_of_the_workers_cap) {
    static const struct {
        const char *name;
        size_t limit, allocated, tmpfs, kernel, cap; /* MiB */
        bool is_short, must_end;
    } cases[] = {
        {"at rest", 64, 4, 1, 1, 44, false, false},
        {"the smallest safe limit, at rest", 20, 4, 1, 1, 8, false, false},
        {"many processes", 64, 6, 1, 14, 34, false, false},
        {"too many processes", 64, 6, 1, 26, 22, true, false},
        {"more in tmpfs than the queue", 64, 6, 20, 1, 32, false, false},
        {"everything full", 64, 45, 9, 4, 43, true, false},
        {"the kernel grew after the worker", 64, 45, 8, 8, 40, true, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cgroup_use use = {cases[i].allocated << 20, cases[i].tmpfs << 20, cases[i].kernel << 20};
        struct memory_verdict got = memory_judge(cases[i].limit << 20, cases[i].limit << 17, use);
        if (got.cap >> 20 != cases[i].cap || got.is_short != cases[i].is_short || got.must_end != cases[i].must_end)
            fail_msg("%s: cap %zu, short %d, end %d", cases[i].name, got.cap >> 20, got.is_short, got.must_end);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_left_out_or_empty_takes_its_default),
        cmocka_unit_test(a_mistake_is_named_and_spares_the_containers_if_it_can),
        cmocka_unit_test(every_setting_is_read_and_held_to_its_type),
        cmocka_unit_test(the_cap_and_the_queue_leave_room_under_the_limit),
        cmocka_unit_test(what_the_kernel_keeps_comes_out_of_the_workers_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
