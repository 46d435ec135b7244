#include <errno.h>
#include <string.h>

#include "common/base64.h"
#include "common/file.h"
#include "common/json.h"
#include "common/metrics.h"
#include "common/table.h"
#include "contract/profile_types.h"
#include "tests/unit/check.h"

TEST(unreadable_file_reports_its_cause) {
    static const struct {
        const char *path;
        int code;
    } cases[] = {{"/nonexistent/file", ENOENT}, {"/", EISDIR}, {"/dev/zero", EFBIG}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer out = {0};
        struct error err = {0};
        if (file_read(cases[i].path, 10000, &out, &err) || err.code != cases[i].code ||
            !strstr(err.text, cases[i].path))
            fail_msg("%s: got %d (%s)", cases[i].path, err.code, err.text);
        buffer_release(&out);
    }
}

TEST(json_that_cjson_would_misread_is_refused) {
    static const struct {
        const char *text, *cause;
    } cases[] = {
        {"", "empty"},
        {"{} x", "invalid JSON"},
        {"{\n\"a\":}", "line 2"},
        {"\"a\\u0000b\"", "NUL"},
        {"\"\xc0\x80\"", "UTF-8"},
        {"\"\xed\xa0\x80\"", "UTF-8"},
        {"\"\\\\u0000\"", NULL},
        {"[\"\xc3\xa9\\n\"] \n", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err = {0};
        cJSON *json = json_parse(cases[i].text, strlen(cases[i].text), &err);
        if (cases[i].cause ? json || !strstr(err.text, cases[i].cause) : !json)
            fail_msg("%s: %s", cases[i].text, err.text);
        cJSON_Delete(json);
    }
    char deep[2 * (JSON_MAX_DEPTH + 2)];
    memset(deep, '[', sizeof deep / 2);
    memset(deep + sizeof deep / 2, ']', sizeof deep / 2);
    struct error err = {0};
    assert_null(json_parse(deep, sizeof deep, &err));
    assert_int_equal(err.code, E2BIG);
}

TEST(outside_text_stays_text) {
    struct buffer out = {0};
    json_append_string(&out, "a\"\\\n\xff\xc3\xa9", 7);
    assert_string_equal(out.data, "\"a\\\"\\\\\\u000a?\xc3\xa9\"");
    buffer_clear(&out);
    metrics_value(&out, "m", METRIC_LABELS("a", "x\"\n", "b", "\\"), 3);
    assert_string_equal(out.data, "m{a=\"x\\\"\\n\",b=\"\\\\\"} 3\n");
    buffer_release(&out);
}

TEST(base64_round_trips_in_both_alphabets) {
    static const char bytes[] = "\xfb\xff\xfe\0abc";
    for (size_t count = 0; count < sizeof bytes; count++) {
        struct buffer padded = {0}, url = {0}, back = {0};
        assert_true(base64_encode(&padded, bytes, count) && base64_encode_url(&url, bytes, count));
        assert_null(strpbrk(url.data, "+/="));
        assert_true(base64_decode(&back, padded.data, padded.length) && base64_decode(&back, url.data, url.length));
        assert_int_equal(back.length, 2 * count);
        assert_true(memcmp(back.data, bytes, count) == 0 && memcmp(back.data + count, bytes, count) == 0);
        assert_false(base64_decode(&back, "a b=", 4));
        buffer_release(&padded);
        buffer_release(&url);
        buffer_release(&back);
    }
}

TEST(table_keeps_ids_keys_and_values_as_it_grows) {
    struct table table = {.value_size = sizeof(uint32_t)};
    assert_int_equal(table_find(&table, "", 0), TABLE_NONE);
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = 0; i < 5000; i++) {
            char key[16];
            size_t length = (size_t)sprintf(key, "key %u", i);
            bool added;
            assert_int_equal(table_add(&table, key, length, &added), i);
            assert_int_equal(added, pass == 0);
            assert_int_equal(table_find(&table, key, length), i);
            assert_string_equal(table_key(&table, i, NULL), key);
            assert_int_equal((*(uint32_t *)table_value(&table, i))++, pass);
        }
    }
    table_release(&table);
}

TEST(type_lists_are_read_as_people_type_them) {
    struct profile_type_list list = profile_types_parse(" CPU, heap,,HEAP_ALLOC");
    assert_null(list.unknown);
    assert_int_equal(list.types, PROFILE_BIT(PROFILE_CPU) | PROFILE_BIT(PROFILE_HEAP) | PROFILE_BIT(PROFILE_ALLOC));
    list = profile_types_parse("cpu,memory,cp");
    assert_int_equal(list.types, PROFILE_BIT(PROFILE_CPU));
    assert_string_equal(list.unknown, "memory,cp");
    assert_int_equal(list.unknown_length, strlen("memory"));
    assert_int_equal(profile_types_parse(" ,").types, 0);
    assert_string_equal(profile_types_phrase(" or ").text, "cpu, wall, heap, alloc, contention or threads");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unreadable_file_reports_its_cause),
        cmocka_unit_test(json_that_cjson_would_misread_is_refused),
        cmocka_unit_test(outside_text_stays_text),
        cmocka_unit_test(base64_round_trips_in_both_alphabets),
        cmocka_unit_test(table_keeps_ids_keys_and_values_as_it_grows),
        cmocka_unit_test(type_lists_are_read_as_people_type_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
