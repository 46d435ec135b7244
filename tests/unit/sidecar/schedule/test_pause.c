#include "sidecar/schedule/pause.h"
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
        if (pause_is_asked(cases[i].annotations) != cases[i].paused)
            fail_msg("%s", cases[i].annotations);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paused_is_read_as_people_type_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
