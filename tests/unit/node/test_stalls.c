/* No real sample takes 50 ms, so the clock here is a stand-in. */
#include "tests/unit/check.h"

#include "agent/runtimes/node/stalls.c" // NOLINT(bugprone-suspicious-include): the agent is not in the tests' archive

static int64_t now;
static unsigned slowdowns;
static const char *reported;

int64_t agent_clock(clockid_t clock) {
    assert_int_equal(clock, CLOCK_THREAD_CPUTIME_ID);
    return now;
}

void cpu_slow_down(void) {
    slowdowns++;
}

void agent_report(const char *sentence) {
    reported = sentence;
}

TEST(each_long_stall_halves_both_rates_down_to_an_eighth) {
    static const struct {
        int64_t milliseconds;
        unsigned halvings;
    } stalls[] = {{1, 0}, {50, 0}, {51, 1}, {1, 1}, {300, 2}, {300, 3}, {300, 3}};
    for (size_t i = 0; i < LENGTH_OF(stalls); i++) {
        int64_t began = v8_stall_begin();
        now += stalls[i].milliseconds * 1000 * 1000;
        v8_stall_end(began);
        assert_int_equal(slowdowns, stalls[i].halvings);
        assert_int_equal(v8_heap_period(), HEAP_PERIOD_BYTES << stalls[i].halvings);
        assert_int_equal(reported != NULL, stalls[i].halvings > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_long_stall_halves_both_rates_down_to_an_eighth)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
