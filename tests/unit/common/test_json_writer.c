#include "tests/unit/check.h"

#include <string.h>

#include "common/json_writer.h"

TEST(commas_part_the_values_at_every_level) {
    struct buffer out = {0};
    struct json_writer json = {.out = &out};
    cJSON *tree = cJSON_Parse("{\"x\": [1, null]}");
    json_begin_object(&json, NULL);
    json_begin_array(&json, "empty");
    json_end_array(&json);
    json_begin_array(&json, "items");
    json_begin_object(&json, NULL);
    json_end_object(&json);
    json_write_flag(&json, NULL, true);
    json_write_flag(&json, NULL, false);
    json_write_texts(&json, NULL, (const char *const[]){"a", "", NULL});
    json_end_array(&json);
    json_write_tree(&json, "tree", tree);
    json_write_json(&json, "made", "[2]");
    json_begin_string(&json, "long");
    buffer_append_text(&out, "abc");
    json_end_string(&json);
    json_write_text(&json, "a\"key", "last");
    json_end_object(&json);
    assert_string_equal(out.data, "{\"empty\":[],\"items\":[{},true,false,[\"a\",\"\"]],\"tree\":{\"x\":[1,null]},"
                                  "\"made\":[2],\"long\":\"abc\",\"a\\\"key\":\"last\"}");
    cJSON_Delete(tree);
    buffer_release(&out);
}

TEST(integers_keep_all_64_bits) {
    struct buffer out = {0};
    struct json_writer json = {.out = &out};
    json_write_integer(&json, NULL, INT64_MIN);
    json_write_integer(&json, NULL, 0);
    json_write_integer(&json, NULL, INT64_MAX);
    assert_string_equal(out.data, "-9223372036854775808,0,9223372036854775807");
    buffer_release(&out);
}

TEST(any_bytes_become_a_valid_string) {
    static const struct {
        const char *name, *bytes;
        size_t length;
        const char *json;
    } cases[] = {
        {"nothing", "", 0, "\"\""},
        {"the edges of what is plain", " !#[]~\x7f", 7, "\" !#[]~\x7f\""},
        {"a quote and a backslash", "\"\\", 2, "\"\\\"\\\\\""},
        {"controls", "\0\n\x1f", 3, "\"\\u0000\\u000a\\u001f\""},
        {"UTF-8", "\xc3\xa9", 2, "\"\xc3\xa9\""},
        {"a stray byte", "a\xff", 2, "\"a?\""},
        {"a character that the length cuts", "\xc3\xa9", 1, "\"?\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer out = {0};
        json_write_bytes(&(struct json_writer){.out = &out}, NULL, cases[i].bytes, cases[i].length);
        if (strcmp(out.data, cases[i].json) != 0 || out.length != strlen(cases[i].json))
            fail_msg("%s: wrote %s", cases[i].name, out.data);
        buffer_release(&out);
    }
}

/* Under the sanitizers, this finds a write past the room that was reserved. */
TEST(texts_read_back_wherever_the_buffer_must_grow) {
    for (const char *filler = "a\"\x01"; *filler; filler++) {
        for (size_t length = 0; length < 300; length++) {
            char text[301] = "";
            memset(text, *filler, length);
            text[length / 2] = length ? '\n' : '\0';
            struct buffer out = {0};
            struct json_writer json = {.out = &out};
            json_begin_object(&json, NULL);
            json_write_text(&json, text, text);
            json_end_object(&json);
            assert_int_equal(strlen(out.data), out.length);
            cJSON *read = json_parse(out.data, out.length, &(struct error){0});
            assert_string_equal(json_text(read, text, "absent"), text);
            cJSON_Delete(read);
            buffer_release(&out);
        }
    }
}

TEST(a_buffer_that_has_failed_takes_nothing_more) {
    struct buffer out = {0};
    struct json_writer json = {.out = &out};
    json_begin_array(&json, NULL);
    out.failed = true;
    json_write_text(&json, NULL, "lost");
    json_write_integer(&json, NULL, 1);
    json_end_array(&json);
    assert_true(out.failed);
    assert_string_equal(out.data, "[");
    buffer_release(&out);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commas_part_the_values_at_every_level),
        cmocka_unit_test(integers_keep_all_64_bits),
        cmocka_unit_test(any_bytes_become_a_valid_string),
        cmocka_unit_test(texts_read_back_wherever_the_buffer_must_grow),
        cmocka_unit_test(a_buffer_that_has_failed_takes_nothing_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
