#include "tests/unit/check.h"

#include "agent/core/signal_mask.h"

int our_signal = USUAL_SIGNAL;

#define EVERYTHING UINT64_MAX
#define ANOTHER SIGNAL_BIT(SIGTERM)

TEST(our_signal_is_blocked_only_when_the_app_means_it) {
    const struct {
        const char *name;
        enum mask_state now;
        int how;
        uint64_t set;
        bool app_has_handler;
        enum mask_transition expected;
    } cases[] = {
        {"blocks another", MASK_OPEN, SIG_BLOCK, ANOTHER, false, MASK_UNCHANGED},
        {"unblocks another", MASK_BLOCKED, SIG_UNBLOCK, ANOTHER, false, MASK_UNCHANGED},
        {"sets a mask without ours", MASK_BLOCKED, SIG_SETMASK, ANOTHER, false, MASK_TO_OPEN},
        {"unblocks everything", MASK_PRETENDED, SIG_UNBLOCK, EVERYTHING, false, MASK_TO_OPEN},
        {"blocks ours by name", MASK_OPEN, SIG_BLOCK, OUR_SIGNAL_BIT | ANOTHER, false, MASK_TO_BLOCKED},
        {"names ours after everything", MASK_PRETENDED, SIG_BLOCK, OUR_SIGNAL_BIT, false, MASK_TO_BLOCKED},
        {"blocks everything", MASK_OPEN, SIG_BLOCK, EVERYTHING, false, MASK_TO_PRETENDED},
        {"blocks all but another", MASK_OPEN, SIG_SETMASK, ~ANOTHER, false, MASK_TO_PRETENDED},
        {"blocks everything, with a handler", MASK_OPEN, SIG_BLOCK, EVERYTHING, true, MASK_TO_BLOCKED},
        {"adds everything to ours", MASK_BLOCKED, SIG_BLOCK, EVERYTHING, false, MASK_STAYS_BLOCKED},
        {"sets everything over ours", MASK_BLOCKED, SIG_SETMASK, EVERYTHING, false, MASK_TO_PRETENDED},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        enum mask_transition got = mask_transition(cases[i].now, cases[i].how, cases[i].set, cases[i].app_has_handler);
        if (got != cases[i].expected)
            fail_msg("%s: wanted transition %d, got %d", cases[i].name, cases[i].expected, got);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(our_signal_is_blocked_only_when_the_app_means_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
