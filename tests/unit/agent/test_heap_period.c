/* The distance between heap samples, under made-up apps. */
#include "tests/unit/check.h"

#include "agent/samplers/heap/period.c" // NOLINT(bugprone-suspicious-include): the agent is not in the tests' archive

static int64_t spent;

static int64_t cpu_time(void) {
    return spent;
}

struct app {
    const char *name;
    int64_t nanoseconds_between; /* samples, at the shortest period */
    uint32_t samples_per_leak;   /* or 0 */
    uint32_t temporaries;        /* that are live at every tenth sample */
    bool is_in_window;
};

static void run(struct period *period, const struct app *app, uint32_t samples) {
    for (uint32_t i = 1; i <= samples; i++) {
        spent += app->nanoseconds_between << period->doublings;
        uint32_t live = (app->samples_per_leak ? i / app->samples_per_leak : 0) + (i % 10 ? 0 : app->temporaries);
        period_note_sample(period, live, app->is_in_window, cpu_time);
    }
}

TEST(the_period_grows_only_for_fast_garbage) {
    static const struct {
        struct app app;
        unsigned doublings;
    } cases[] = {
        {{"a quiet app", 2000000, 0, 0, false}, 0},
        {{"a busy one", 600000, 0, 0, false}, 1},
        {{"a torrent", 1000, 0, 0, false}, 2},
        {{"a torrent with clusters of temporary objects", 1000, 0, 9, false}, 2},
        {{"a torrent with a leak of 1%", 1000, 100, 0, false}, 0},
        {{"a torrent in a window", 1000, 0, 0, true}, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct period period = {0};
        run(&period, &cases[i].app, 10 * CALM_SAMPLES + 5);
        if (period.doublings != cases[i].doublings)
            fail_msg("%s: %u doublings", cases[i].app.name, period.doublings);
    }
}

TEST(a_leak_that_sets_in_shortens_it_within_twenty_samples) {
    struct period period = {0};
    run(&period, &(struct app){.nanoseconds_between = 1000}, CALM_SAMPLES);
    assert_int_equal(period.doublings, MOST_DOUBLINGS);
    run(&period, &(struct app){.nanoseconds_between = 1000, .samples_per_leak = 1}, 20);
    assert_int_equal(period.doublings, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_period_grows_only_for_fast_garbage),
                                       cmocka_unit_test(a_leak_that_sets_in_shortens_it_within_twenty_samples)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
