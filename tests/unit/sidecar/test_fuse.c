#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "sidecar/fuse/account.h"
#include "tests/unit/check.h"

enum { TODAY = 1800000000, OPENAT = 257, FUTEX = 202 };

/* Times are in seconds. */
#define LIFE(name, from, to)                                                                                           \
    .program = {name}, .arrived = (from)*SECOND, .noticed = (to)*SECOND, .noticed_second = TODAY + (to)
#define FAULT_AT(when) .fault = {FAULT_IN_HOOK, SIGSEGV, SEGV_MAPERR, 0x1234, 0x10, TODAY + (when)}
#define UNDER(elder) .elder_arrived = ((elder)*SECOND)
#define FAULTS(name, from, to, ...)                                                                                    \
    { LIFE(name, from, to), FAULT_AT(to), __VA_ARGS__ }
#define EXITS(name, from, to, ...)                                                                                     \
    { LIFE(name, from, to), .was_exiting = true, __VA_ARGS__ }
#define DIES(name, from, to, ...)                                                                                      \
    { LIFE(name, from, to), __VA_ARGS__ }
#define IN_CALL(number) .calls = {[3] = (number) + 1}

TEST(a_death_points_at_podprof_only_with_evidence) {
    static const struct {
        const char *name;
        struct ending ending;
        enum evidence wanted;
    } cases[] = {
        {"an exit", EXITS("app", 1, 2), EVIDENCE_NONE},
        {"its own crash", DIES("app", 1, 2, .wait_status = SIGSEGV), EVIDENCE_NONE},
        {"its own seccomp kill", DIES("app", 1, 2, .wait_status = SIGSYS), EVIDENCE_NONE},
        {"a fault", FAULTS("app", 1, 2), EVIDENCE_FAULT},
        {"a crash handler exits", FAULTS("app", 1, 2, .was_exiting = true), EVIDENCE_FAULT},
        {"a crash handler execs", FAULTS("app", 1, 2, .was_replaced = true), EVIDENCE_FAULT},
        {"a slow core dump", DIES("app", 1, 400, FAULT_AT(2)), EVIDENCE_FAULT},
        {"a fault that it got over", DIES("app", 1, 700, FAULT_AT(2)), EVIDENCE_NONE},
        {"a fault in the future", DIES("app", 1, 2, .fault = {FAULT_IN_HOOK, .second = INT64_MAX}), EVIDENCE_NONE},
        {"a fault before time", DIES("app", 1, 2, .fault = {FAULT_IN_HOOK, .second = INT64_MIN}), EVIDENCE_NONE},
        {"a fault in no place", DIES("app", 1, 2, .fault = {FAULT_PLACE_COUNT, .second = TODAY}), EVIDENCE_NONE},
        {"a mark", DIES("app", 1, 2, IN_CALL(OPENAT)), EVIDENCE_MARK},
        {"a mark of call 0", DIES("app", 1, 2, IN_CALL(0)), EVIDENCE_MARK},
        {"a mark and SIGSYS", DIES("app", 1, 2, IN_CALL(OPENAT), .wait_status = SIGSYS | WCOREFLAG), EVIDENCE_MARK},
        {"a mark and SIGKILL", DIES("app", 1, 2, IN_CALL(OPENAT), .wait_status = SIGKILL), EVIDENCE_NONE},
        {"a mark at exit", EXITS("app", 1, 2, IN_CALL(OPENAT)), EVIDENCE_NONE},
        {"a mark at exec", DIES("app", 1, 2, IN_CALL(OPENAT), .was_replaced = true), EVIDENCE_NONE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (fuse_weigh(&cases[i].ending) != cases[i].wanted)
            fail_msg("%s: got evidence %d", cases[i].name, fuse_weigh(&cases[i].ending));
}

static const struct {
    const char *name;
    enum { HOLDS, BLOWS } at_last;
    struct ending endings[9];
} STORIES[] = {
    {"once", HOLDS, {FAULTS("app", 1, 2)}},
    {"twice", BLOWS, {FAULTS("app", 1, 2), FAULTS("app", 3, 4)}},
    {"twice, a month apart", BLOWS, {FAULTS("app", 1, 2), FAULTS("app", 3, 2600000)}},
    {"once, told to two workers", HOLDS, {FAULTS("app", 1, 2), FAULTS("app", 1, 3)}},
    {"two programs", HOLDS, {FAULTS("app", 1, 2), FAULTS("probe", 3, 4)}},
    {"an exit between", HOLDS, {FAULTS("app", 1, 2), EXITS("app", 3, 4), FAULTS("app", 5, 6)}},
    {"an OOM kill between", HOLDS, {FAULTS("app", 1, 2), DIES("app", 3, 4), FAULTS("app", 5, 6)}},
    {"twice after a reset", BLOWS, {FAULTS("app", 1, 2), EXITS("app", 3, 4), FAULTS("app", 5, 6), FAULTS("app", 7, 8)}},
    {"a wrapper and its children end well",
     BLOWS,
     {FAULTS("app", 2, 3, UNDER(1)), EXITS("sh", 1, 4), EXITS("sed", 6, 7, UNDER(5)), FAULTS("app", 8, 9, UNDER(5))}},
    {"a good start under a wrapper",
     HOLDS,
     {FAULTS("app", 2, 3), EXITS("app", 6, 7, UNDER(5)), EXITS("sh", 5, 8), FAULTS("app", 10, 11, UNDER(9))}},
    {"a good run under a lasting supervisor",
     HOLDS,
     {FAULTS("app", 2, 3, UNDER(1)), EXITS("app", 4, 5, UNDER(1)), FAULTS("app", 6, 7, UNDER(1))}},
    {"a parent exits after its child",
     BLOWS,
     {FAULTS("app", 2, 4, UNDER(1)), DIES("app", 3, 5, UNDER(1)), EXITS("app", 1, 6), FAULTS("app", 8, 9, UNDER(7))}},
    {"each start has a helper or a probe of the same name",
     BLOWS,
     {FAULTS("app", 1, 2), EXITS("app", 4, 5, UNDER(3)), EXITS("cat", 6, 7, UNDER(3)), FAULTS("app", 3, 8)}},
    {"it execs itself", BLOWS, {FAULTS("app", 1, 2), DIES("app", 3, 4, .was_replaced = true), FAULTS("app", 4, 5)}},
    {"two workers at once", BLOWS, {FAULTS("app", 2, 9, UNDER(1)), FAULTS("app", 3, 9, UNDER(1))}},
    {"its name keeps changing",
     BLOWS,
     {FAULTS("a", 1, 2), FAULTS("b", 3, 4), FAULTS("c", 5, 6), FAULTS("d", 7, 8), FAULTS("e", 9, 10)}},
    {"five programs, now and then",
     HOLDS,
     {FAULTS("a", 1, 2), FAULTS("b", 3, 400), FAULTS("c", 5, 600), FAULTS("d", 7, 800), FAULTS("e", 9, 1000)}},
    {"the same call twice", BLOWS, {DIES("app", 1, 2, IN_CALL(OPENAT)), DIES("app", 2, 2, .calls = {9, OPENAT + 1})}},
    {"two different calls", HOLDS, {DIES("app", 1, 2, IN_CALL(OPENAT)), DIES("app", 3, 4, IN_CALL(FUTEX))}},
    {"the same call, in one OOM kill", HOLDS, {DIES("app", 1, 9, IN_CALL(FUTEX)), DIES("app", 2, 9, IN_CALL(FUTEX))}},
    {"the same call, heard of late", BLOWS, {DIES("app", 1, 4, IN_CALL(FUTEX)), DIES("app", 3, 6, IN_CALL(FUTEX))}},
    {"the same call, with a plain kill between",
     HOLDS,
     {DIES("app", 1, 2, IN_CALL(FUTEX)), DIES("app", 3, 4), DIES("app", 5, 6, IN_CALL(FUTEX))}},
    {"a mark and a fault", HOLDS, {DIES("app", 1, 2, IN_CALL(FUTEX)), FAULTS("app", 3, 4)}},
    {"a mark between faults", BLOWS, {FAULTS("app", 1, 2), DIES("app", 3, 4, IN_CALL(FUTEX)), FAULTS("app", 5, 6)}},
};

TEST(the_fuse_blows_when_podprof_kills_a_program_twice_in_a_row) {
    for (size_t i = 0; i < COUNT_OF(STORIES); i++) {
        struct fuse fuse = {0};
        for (const struct ending *ending = STORIES[i].endings; ending->noticed; ending++) {
            bool should_blow = STORIES[i].at_last == BLOWS && !ending[1].noticed;
            if ((fuse_take(&fuse, ending) == FUSE_BLEW) != should_blow)
                fail_msg("%s: wrong at ending %td", STORIES[i].name, ending - STORIES[i].endings);
        }
    }
}

TEST(marks_of_many_programs_do_not_push_a_fault_out_and_a_blown_fuse_stays_so) {
    struct fuse fuse = {0};
    fuse_take(&fuse, &(struct ending)FAULTS("app", 1, 2));
    for (int i = 3; i < 10 * FUSE_STRIKES; i++) {
        struct ending other = DIES("", i, i, IN_CALL(FUTEX));
        snprintf(other.program, sizeof other.program, "p%d", i);
        assert_int_equal(fuse_take(&fuse, &other), FUSE_STRUCK);
    }
    assert_int_equal(fuse_take(&fuse, &(struct ending)FAULTS("app", 100, 101)), FUSE_BLEW);
    assert_int_equal(fuse_take(&fuse, &(struct ending)EXITS("app", 102, 103)), FUSE_UNCHANGED);
    assert_int_equal(fuse.state, FUSE_BLOWN_IN_A_ROW);
}

TEST(each_account_has_what_a_report_needs) {
    static const struct {
        struct ending endings[6];
        const char *words[4];
    } cases[] = {
        {{FAULTS("app", 1, 2)},
         {"At 2027-01-15T08:00:02.000Z, app (native) died after SIGSEGV in one of the agent's hooks",
          "offset 0x1234, address 0x10", "A second such death"}},
        {{FAULTS("app", 1, 2), FAULTS("app", 3, 4)}, {"The fuse has blown", "08:00:02", "08:00:04", "report it"}},
        {{FAULTS("a", 1, 2), FAULTS("b", 3, 4), FAULTS("c", 5, 6), FAULTS("d", 7, 8), FAULTS("e", 9, 10)},
         {"The fuse has blown", "5 died", "e (native)"}},
        {{DIES("app", 1, 2, IN_CALL(OPENAT))}, {"system call 257", "SIGSYS", "chance"}},
        {{DIES("app", 1, 2, .calls = {FUTEX + 1, OPENAT + 1}), DIES("app", 3, 4, .calls = {9, OPENAT + 1})},
         {"The fuse has blown", "system call 257", "seccomp filter", "A new pod tries again"}},
        {{DIES("app", 1, 2, .fault = {FAULT_IN_HANDLER, SIGSYS, .second = TODAY})}, {"seccomp filter"}},
        {{DIES("app", 1, 2, .fault = {FAULT_IN_START, -7, .second = TODAY})}, {"signal -7"}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fuse fuse = {0};
        for (const struct ending *ending = cases[i].endings; ending->noticed; ending++)
            fuse_take(&fuse, ending);
        struct buffer text = {0};
        account_in_words(&fuse, &(struct fuse_setting){"1.2.3", "abcd", "6.1.0", "x86_64"}, &text);
        assert_non_null(strstr(buffer_text(&text), "podprof 1.2.3, agent build abcd, Linux 6.1.0 on x86_64."));
        for (size_t j = 0; j < COUNT_OF(cases[i].words) && cases[i].words[j]; j++)
            if (!strstr(text.data, cases[i].words[j]))
                fail_msg("no \"%s\" in: %s", cases[i].words[j], text.data);
        buffer_release(&text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_death_points_at_podprof_only_with_evidence),
        cmocka_unit_test(the_fuse_blows_when_podprof_kills_a_program_twice_in_a_row),
        cmocka_unit_test(marks_of_many_programs_do_not_push_a_fault_out_and_a_blown_fuse_stays_so),
        cmocka_unit_test(each_account_has_what_a_report_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
