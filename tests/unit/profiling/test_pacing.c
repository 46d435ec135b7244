#include "sidecar/profiling/pacing.h"
#include "tests/unit/check.h"

TEST(rings_are_emptied_more_often_the_fuller_they_get) {
    const unsigned cpu = PROFILE_BIT(PROFILE_CPU);
    const struct {
        const char *name;
        int64_t period_ms;
        size_t fullest;
        unsigned open;
        int64_t next_ms;
    } cases[] = {
        {"nearly empty", 40, RING_WORDS / 64, cpu, 160},
        {"a little in it", 40, RING_WORDS / 8, cpu, 80},
        {"just right", 40, RING_WORDS / 4, cpu, 40},
        {"filling", 40, RING_WORDS / 4 + 1, cpu, 10},
        {"never a busy loop", 8, RING_WORDS, cpu, 5},
        {"idle cpu", 300, 0, cpu, 400},
        {"idle wall", 300, 0, cpu | PROFILE_BIT(PROFILE_WALL), 100},
        {"idle alloc", 300, 0, PROFILE_ALL_TYPES, 50},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t next = pacing_next_drain(cases[i].period_ms * MILLISECOND, cases[i].fullest, cases[i].open);
        if (next != cases[i].next_ms * MILLISECOND)
            fail_msg("%s: got %lld ns", cases[i].name, (long long)next);
    }
}

TEST(looking_at_waits_takes_at_most_half_a_percent_of_a_core) {
    for (int64_t work = 0; work < 10 * MILLISECOND; work += 12345)
        assert_true(pacing_next_look(work, work * 77) >= 200 * work);
    assert_in_range(pacing_next_look(0, 123456789), 7 * MILLISECOND, 14 * MILLISECOND);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rings_are_emptied_more_often_the_fuller_they_get),
        cmocka_unit_test(looking_at_waits_takes_at_most_half_a_percent_of_a_core),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
