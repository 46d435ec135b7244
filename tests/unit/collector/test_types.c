#include <string.h>

#include "collector/model.h"
#include "common/file.h"
#include "tests/unit/check.h"

/* The store keeps these numbers, and Google's clients send them. */
TEST(types_have_cloud_profilers_numbers) {
    static const char *const names[] = {NULL,      "CPU",        "WALL",      "HEAP",
                                        "THREADS", "CONTENTION", "PEAK_HEAP", "HEAP_ALLOC"};
    assert_int_equal(API_TYPE_END, COUNT_OF(names));
    for (enum api_type type = API_TYPE_FIRST; type < API_TYPE_END; type++) {
        assert_string_equal(api_type_name(type), names[type]);
        assert_int_equal(api_type_find(api_type_short_name(type)), type);
    }
}

TEST(the_page_has_a_title_for_each_type_and_knows_the_snapshots) {
    struct buffer script = {0};
    struct error err;
    assert_true(file_read("collector/ui/picture.js", 1 << 20, &script, &err));
    for (enum api_type type = API_TYPE_FIRST; type < API_TYPE_END; type++) {
        char opening[64], is_snapshot[8] = "";
        int length = snprintf(opening, sizeof opening, "\n  %s: { title: ", api_type_short_name(type));
        const char *row = strstr(script.data, opening);
        assert_int_equal(sscanf(row ? row + length : "", "%*[^,], isSnapshot: %5[a-z]", is_snapshot), 1);
        assert_string_equal(is_snapshot, api_type_is_snapshot(type) ? "true" : "false");
    }
    buffer_release(&script);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(types_have_cloud_profilers_numbers),
        cmocka_unit_test(the_page_has_a_title_for_each_type_and_knows_the_snapshots),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
