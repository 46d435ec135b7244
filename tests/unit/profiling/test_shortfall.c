#include "sidecar/profiling/coverage/shortfall.h"
#include "tests/unit/check.h"

enum { WINDOW_SECONDS = 10 };

#define LASTING(program, time, ...)                                                                                    \
    {                                                                                                                  \
        .stat = {.name = program, .threads = 8}, .used = (time), .looks = 9, .is_present = true, .is_elder = true,     \
        __VA_ARGS__                                                                                                    \
    }
#define WITH_AGENT(time, samples) LASTING("app", time, .sampled = (samples), .has_agent = true)

static bool is_near(double got, double wanted) {
    return got - wanted < 1e-6 && wanted - got < 1e-6;
}

TEST(only_what_chance_cannot_explain_is_missing_and_an_idle_container_is_not_broken) {
    static const struct {
        const char *name;
        double total, stray_sampled;
        struct sighting seen[2];
        double named, unnamed;
        bool is_most;
    } cases[] = {
        {"sampling error", 10, 0, {WITH_AGENT(10, 9.5)}, 0, 0, false},
        {"a nearly idle app with no sample", 0.1, 0, {WITH_AGENT(0.1, 0)}, 0, 0, false},
        {"threads with no timer", 10, 0, {WITH_AGENT(10, 4)}, 6, 0, true},
        {"a small static process beside a busy app",
         10.1,
         0,
         {WITH_AGENT(10, 10.3), LASTING("gzip", 0.1)},
         0.1,
         0,
         false},
        {"a quiet static server", 0.3, 0, {LASTING("server", 0.3)}, 0.3, 0, true},
        {"an idle static server", 0.05, 0, {LASTING("server", 0.05)}, 0.05, 0, false},
        {"an idle app with costly probes", 0.62, 0, {WITH_AGENT(0.02, 0)}, 0, 0.6, false},
        {"passing static processes", 5, 0, {WITH_AGENT(0, 0)}, 0, 5, true},
        {"passing processes with the agent", 5, 4.6, {WITH_AGENT(0, 0)}, 0, 0, false},
        {"podprof's helper", 3, 0, {WITH_AGENT(1, 1), LASTING("podprof-launch", 2)}, 0, 0, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct census census = {.sightings.value_size = sizeof(struct sighting),
                                .has_total = true,
                                .total = cases[i].total,
                                .stray_sampled = cases[i].stray_sampled};
        for (uint32_t pid = 0; pid < COUNT_OF(cases[i].seen); pid++)
            *census_at(&census, table_add(&census.sightings, &pid, sizeof pid, NULL)) = cases[i].seen[pid];
        const struct shortfall got = shortfall_of(&census);
        census_release(&census);
        if (!is_near(got.unnamed, cases[i].unnamed) || !is_near(got.missing - got.unnamed, cases[i].named) ||
            shortfall_is_most(&got, WINDOW_SECONDS) != cases[i].is_most)
            fail_msg("%s: %g missing, %g of it unnamed", cases[i].name, got.missing, got.unnamed);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_chance_cannot_explain_is_missing_and_an_idle_container_is_not_broken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
