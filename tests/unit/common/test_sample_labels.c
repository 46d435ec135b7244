#include "tests/unit/check.h"

#include "contract/sample_labels.h"

TEST(counts_are_folded_and_versions_are_kept) {
    static const struct {
        const char *name, *of_thread, *of_program;
    } rows[] = {
        {"pool-12-thread-", "pool-N-thread-", "pool-N-thread-"},
        {"GC Thread#0", "GC Thread#N", "GC Thread#N"},
        {"qtp1234567-25", "qtpN-N", "qtp1234567-N"},
        {"worker7", "workerN", "worker7"},
        {"python3.11", "pythonN.N", "python3.11"},
        {"C2 CompilerThre", "C2 CompilerThre", "C2 CompilerThre"},
        {"G1 Conc#10", "G1 Conc#N", "G1 Conc#N"},
        {"log4j-async", "log4j-async", "log4j-async"},
        {"42", "N", "N"},
        {"", "", ""},
        {"sixteen-letters!", "sixteen-letters", "sixteen-letters"},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        char folded[KERNEL_NAME_BYTES];
        name_fold(folded, rows[i].name, false);
        assert_string_equal(folded, rows[i].of_thread);
        name_fold(folded, rows[i].name, true);
        assert_string_equal(folded, rows[i].of_program);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(counts_are_folded_and_versions_are_kept)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
