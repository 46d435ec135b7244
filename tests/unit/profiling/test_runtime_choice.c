#include "common/clock.h"
#include "sidecar/profiling/proc_stat.h"
#include "sidecar/profiling/runtime_choice.h"
#include "tests/unit/check.h"

/* All in seconds. */
#define SINCE(arrival, cpu)                                                                                            \
    { true, (arrival)*SECOND, (int64_t)((cpu)*SECOND) }
#define NATIVE RUNTIME_NATIVE
#define PYTHON RUNTIME_PYTHON
#define JAVA RUNTIME_JAVA

TEST(a_container_goes_by_the_runtime_of_its_app) {
    static const struct {
        const char *name;
        struct runtime_choice start;
        struct {
            int second;
            enum runtime_id wanted;
            struct runtime_presence presences[RUNTIME_COUNT];
        } steps[4];
    } cases[] = {
        {"a shell starts the app",
         {0},
         {{1, NATIVE, {[NATIVE] = SINCE(1, 0)}}, {2, JAVA, {[NATIVE] = SINCE(1, 0), [JAVA] = SINCE(2, 0)}}}},
        {"a script execs the app", {0}, {{1, PYTHON, {[PYTHON] = SINCE(1, 30)}}, {2, JAVA, {[JAVA] = SINCE(2, 0)}}}},
        {"a script stays as the app's parent, and restarts it",
         {0},
         {{1, PYTHON, {[PYTHON] = SINCE(1, 0.1)}},
          {3, PYTHON, {[PYTHON] = SINCE(1, 0.1), [JAVA] = SINCE(2, 1)}},
          {9, JAVA, {[PYTHON] = SINCE(1, 0.1), [JAVA] = SINCE(2, 5)}},
          {12, JAVA, {[PYTHON] = SINCE(1, 0.1)}}}},
        {"the app outlives a helper that was busier",
         {0},
         {{1, JAVA, {[PYTHON] = SINCE(1, 0), [JAVA] = SINCE(2, 5)}}, {11, PYTHON, {[PYTHON] = SINCE(1, 0)}}}},
        {"two that work about as much",
         {0},
         {{1, PYTHON, {[PYTHON] = SINCE(1, 0)}}, {99, PYTHON, {[PYTHON] = SINCE(1, 20), [JAVA] = SINCE(2, 40)}}}},
        {"a script execs a native app",
         {0},
         {{1, PYTHON, {[PYTHON] = SINCE(1, 0)}},
          {5, PYTHON, {[NATIVE] = SINCE(2, 3)}},
          {11, NATIVE, {[NATIVE] = SINCE(2, 9)}}}},
        {"a shell sleeps between runs",
         {0},
         {{1, PYTHON, {[PYTHON] = SINCE(1, 0)}}, {600, PYTHON, {[NATIVE] = SINCE(2, 0.1)}}, {900, PYTHON, {{0}}}}},
        {"the app has a busy native child",
         {0},
         {{1, PYTHON, {[PYTHON] = SINCE(1, 0)}}, {99, PYTHON, {[PYTHON] = SINCE(1, 0), [NATIVE] = SINCE(2, 90)}}}},
        {"the settings say Go", {RUNTIME_GO, .is_fixed = true}, {{99, RUNTIME_GO, {[JAVA] = SINCE(2, 90)}}}},
        {"a whole run goes by most of its work",
         {.covers_whole_run = true},
         {{1, PYTHON, {[PYTHON] = SINCE(1, 0.1)}},
          {9, JAVA, {[JAVA] = SINCE(2, 7)}},
          {10, JAVA, {[JAVA] = SINCE(10, 0)}},
          {99, JAVA, {[PYTHON] = SINCE(11, 2)}}}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct runtime_choice choice = cases[i].start;
        for (size_t step = 0; step < COUNT_OF(cases[i].steps) && cases[i].steps[step].second; step++) {
            runtime_choice_update(&choice, cases[i].steps[step].presences, cases[i].steps[step].second * SECOND);
            if (choice.runtime != cases[i].steps[step].wanted)
                fail_msg("%s: %s at step %zu", cases[i].name, runtimes[choice.runtime].name, step);
        }
    }
}

#define FIELDS_16_TO_51                                                                                                \
    " 0 0 20 0 1 0 9 0 0 18446744073709551615 0 0 0 0 0 0 0 0 0 1 0 0 17 -1 0 0 0 0 0 0 0 0 0 0 0 0 "

TEST(the_stat_file_is_read_whatever_the_process_is_called) {
    static const struct {
        const char *text;
        struct proc_stat wanted;
    } cases[] = {
        {"7 (a) Z 1) S 1 7 7 0 -1 4194304 9 0 0 0 30 12" FIELDS_16_TO_51 "0\n", {.cpu_ticks = 42}},
        {"7 (app) R 1 7 7 0 -1 4194308 9 0 0 0 0 0" FIELDS_16_TO_51 "9\n", {.is_ending = true, .wait_status = 9}},
        {"7 (app) Z 1 7 7 0 -1 0 9 0 0 0 1 0" FIELDS_16_TO_51 "159\n",
         {.is_ending = true, .cpu_ticks = 1, .wait_status = 159}},
        {"7 (app) S 1", {.is_ending = false}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct proc_stat stat;
        assert_true(proc_stat_parse(cases[i].text, &stat));
        assert_int_equal(stat.is_ending, cases[i].wanted.is_ending);
        assert_int_equal(stat.cpu_ticks, cases[i].wanted.cpu_ticks);
        assert_int_equal(stat.wait_status, cases[i].wanted.wait_status);
    }
    assert_false(proc_stat_parse("7 (app)", &(struct proc_stat){0}));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_container_goes_by_the_runtime_of_its_app),
                                       cmocka_unit_test(the_stat_file_is_read_whatever_the_process_is_called)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
