/* The slices in which Python's hooks are on, under made-up apps. */
#include "tests/unit/check.h"

#include <stdlib.h>

#include "agent/runtimes/python/slices.c" // NOLINT(bugprone-suspicious-include): the agent is not in the tests' archive

struct app {
    struct slices slices;
    struct slice_facts facts;
    double made, seen, counted;
};

static void cut(struct app *app, enum cut why) {
    app->facts.random = (uint64_t)mrand48() << 32 | (uint32_t)mrand48();
    slices_cut(&app->slices, why, &app->facts);
}

static void make_objects(struct app *app, uint64_t bytes) {
    app->made += (double)bytes;
    if (!app->slices.weight)
        return;
    app->slices.bytes += bytes;
    app->seen += (double)bytes;
    app->counted += (double)(bytes * app->slices.weight);
}

/* A timer signal comes after every so many calls to malloc. */
static void run(struct app *app, long mallocs, uint64_t bytes_between, long mallocs_between_timers) {
    app->made = app->seen = app->counted = 0;
    for (long i = 1; i <= mallocs; i++) {
        make_objects(app, bytes_between);
        if (app->slices.mallocs_left-- == 0)
            cut(app, CUT_BY_MALLOC);
        if (i % mallocs_between_timers == 0)
            cut(app, CUT_BY_TIMER);
    }
}

TEST(the_bytes_add_up_while_the_hooks_are_mostly_off) {
    static const struct {
        const char *name;
        bool is_in_window;
        uint64_t bytes_between_mallocs;
        long mallocs_between_timers;
        double most_seen;
    } cases[] = {
        {"a server", false, 2000, 10000, 0.005},
        {"a server, in a window", true, 2000, 2000, 0.07},
        {"timers that cut every slice short", false, 2000, 3, 0.005},
        {"timers that cut every run of slices short", false, 2000, 100, 0.005},
        {"a loop that hardly calls malloc, in a window", true, 1 << 20, 2, 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct app app = {.slices = SLICES_AT_START, .facts.is_in_window = cases[i].is_in_window};
        run(&app, 80000000, cases[i].bytes_between_mallocs, cases[i].mallocs_between_timers);
        double share = app.counted / app.made;
        if (share < 0.98 || share > 1.02 || app.seen > cases[i].most_seen * app.made)
            fail_msg("%s: counted %.3f, and seen %.3f", cases[i].name, share, app.seen / app.made);
    }
}

TEST(growth_in_long_slices_is_seen_whole_for_the_age_of_the_process_up_to_a_minute) {
    static const struct {
        int64_t age, lasts;
    } cases[] = {{HEAP_LIMIT_NS / 60, HEAP_LIMIT_NS / 60}, {60 * HEAP_LIMIT_NS, HEAP_LIMIT_NS}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct app app = {.slices = SLICES_AT_START, .facts.now = 1};
        run(&app, 100000, 2000, 10000);
        app.facts.now += cases[i].age;
        cut(&app, CUT_BY_ARENA);
        make_objects(&app, 4 << 20);
        cut(&app, CUT_BY_TIMER);
        app.facts.now += cases[i].lasts - 1;
        run(&app, 100000, 2000, 10000);
        assert_true(app.seen == app.made);
        app.facts.now++;
        run(&app, 100000, 2000, 10000);
        assert_true(app.seen < 0.05 * app.made);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bytes_add_up_while_the_hooks_are_mostly_off),
        cmocka_unit_test(growth_in_long_slices_is_seen_whole_for_the_age_of_the_process_up_to_a_minute)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
