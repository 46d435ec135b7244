#include <string.h>

#include "agent/launcher/inits.h"
#include "contract/preload_list.h"
#include "tests/unit/check.h"

#define AGENT "/podprof/libpodprof.so"

TEST(agent_goes_into_a_preload_list_and_leaves_it_as_it_was) {
    static const struct {
        const char *own, *with_agent;
    } cases[] = {
        {NULL, AGENT},
        {"", AGENT ":"},
        {"libjemalloc.so.2", AGENT ":libjemalloc.so.2"},
        {" a.so::b.so ", AGENT ": a.so::b.so "},
        {"/lib/libasan.so.8", "/lib/libasan.so.8:" AGENT},
        {" libasan.so libubsan.so a.so", " libasan.so libubsan.so:" AGENT " a.so"},
        {"/libasan/a.so:libasan.so", AGENT ":/libasan/a.so:libasan.so"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char list[200];
        preload_list_add(list, cases[i].own, AGENT);
        assert_string_equal(list, cases[i].with_agent);
        bool is_set = preload_list_remove(list, list, preload_list_find(list, AGENT));
        assert_string_equal(is_set ? list : "(unset)", cases[i].own ?: "(unset)");
    }
    assert_null(preload_list_find(AGENT ".1:podprof/libpodprof.so", AGENT));
}

TEST(inits_command_is_found_only_where_there_is_no_doubt) {
    static const struct {
        size_t position;
        char *words[7];
    } cases[] = {
        {2, {"/sbin/tini", "--", "app", "--", "x"}},
        {1, {"tini-static", "app", "--", "x"}},
        {3, {"dumb-init_1.2.5", "-c", "-v", "app"}},
        {4, {"catatonit", "-sg", "--long", "--", "app"}},
        {0, {"tini", "-p", "SIGTERM", "app"}},
        {0, {"tini", "-e", "143", "app", "--", "x"}},
        {0, {"tini", "--"}},
        {0, {"tini"}},
        {0, {"tinier", "--", "app"}},
        {0, {"/tini/server", "--", "app"}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (init_command_position(cases[i].words) != cases[i].position)
            fail_msg("case %zu: %zu", i, init_command_position(cases[i].words));
}

TEST(user_changers_command_follows_the_user) {
    assert_int_equal(user_changer_command_position((char *[]){"/usr/sbin/gosu", "app:app", "server", NULL}), 2);
    assert_int_equal(user_changer_command_position((char *[]){"gosu", "--version", "server", NULL}), 0);
    assert_int_equal(user_changer_command_position((char *[]){"su-exec", "app", NULL}), 0);
    assert_int_equal(user_changer_command_position((char *[]){"gosub", "app", "server", NULL}), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agent_goes_into_a_preload_list_and_leaves_it_as_it_was),
        cmocka_unit_test(inits_command_is_found_only_where_there_is_no_doubt),
        cmocka_unit_test(user_changers_command_follows_the_user),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
