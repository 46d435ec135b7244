#include "sidecar/schedule/requests.h"
#include "tests/unit/check.h"

TEST(paused_is_read_as_people_type_it) {
    static const struct {
        const char *annotations;
        bool paused;
    } cases[] = {
        {"podprof.dev/paused=\"true\"", true},
        {"a=\"b\"\npodprof.dev/paused=\"Yes\"\nz=\"\"", true},
        {"podprof.dev/paused=\" on \"", true},
        {"podprof.dev/paused=\"false\"", false},
        {"podprof.dev/paused=\"10\"", false},
        {"podprof.dev/paused=\"", false},
        {"not.podprof.dev/paused=\"true\"", false},
        {"note=\"x\\npodprof.dev/paused=\\\"true\\\"\"", false},
        {"", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (pod_requests_read(cases[i].annotations).paused != cases[i].paused)
            fail_msg("%s", cases[i].annotations);
}

TEST(a_capture_is_any_value_with_settings_among_its_words) {
    static const struct {
        const char *quoted;
        unsigned types, seconds;
        bool keeps;
        const char *mistake;
    } cases[] = {
        {"1", 0, 0, false, NULL},
        {"\\\"slow\\\" again seconds=600", 0, 600, false, NULL},
        {"a\\ntypes=CPU,heap\\tkeep=true\\r\\n", PROFILE_BIT(PROFILE_CPU) | PROFILE_BIT(PROFILE_HEAP), 0, true, NULL},
        {"types=cpu, heap", .mistake = "no spaces"},
        {"types=cpus", .mistake = "types=cpus"},
        {"types=", .mistake = "not a list"},
        {"seconds=0", .mistake = "from 1 to 600"},
        {"seconds=601", .mistake = "from 1 to 600"},
        {"seconds=5m", .mistake = "whole number"},
        {"seconds=4294967297", .mistake = "from 1 to 600"},
        {"second=5", .mistake = "second=5 is none of"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char annotations[128];
        snprintf(annotations, sizeof annotations, "podprof.dev/capture=\"%s\"\nz=\"seconds=1\"", cases[i].quoted);
        const struct pod_requests requests = pod_requests_read(annotations);
        struct capture_request got;
        bool is_read = capture_request_parse(requests.capture, &got);
        bool is_right = cases[i].mistake ? !is_read && strstr(got.mistake, cases[i].mistake)
                                         : is_read && got.types == cases[i].types && got.seconds == cases[i].seconds &&
                                               got.keeps == cases[i].keeps;
        if (!is_right)
            fail_msg("%s: %s", cases[i].quoted, got.mistake);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paused_is_read_as_people_type_it),
        cmocka_unit_test(a_capture_is_any_value_with_settings_among_its_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
