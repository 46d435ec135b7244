#include <string.h>

#include "common/pprof/pprof.h"
#include "sidecar/backends/operations.h"
#include "tests/unit/check.h"

static const struct backend_config settings;

enum { PYROSCOPE_MAX_SAMPLES = 16000, PYROSCOPE_MAX_PUSH_BYTES = 2000000 }; /* the server's defaults */

static void check_fit(int stacks, int name_length, uint32_t least_kept) {
    struct pprof profile = {0}, fitted = {0};
    pprof_add_column(&profile, "samples", "count");
    pprof_add_column(&profile, "cpu", "nanoseconds");
    char name[2048];
    for (int i = 1; i <= stacks; i++) {
        snprintf(name, sizeof name, "%0*d", name_length, i);
        pprof_add_sample(&profile, &(uint32_t){pprof_add_frame(&profile, name, NULL, 0)}, 1, 0, (int64_t[]){1, i});
    }
    struct buffer file = {0}, out = {0};
    struct error err;
    assert_true(
        pprof_write(&profile, &file, &err) &&
        pyroscope_backend.size.fit(&settings, &(struct draft){file.data, file.length, PROFILE_CPU, 6}, &out, &err) &&
        pprof_merge(&fitted, out.data, out.length, NULL, &err));
    assert_in_range(fitted.samples.count, least_kept, PYROSCOPE_MAX_SAMPLES);
    assert_in_range(pyroscope_backend.size.weigh(out.data, out.length), 1, PYROSCOPE_MAX_PUSH_BYTES);
    assert_int_equal(pprof_total(&fitted), 6 * pprof_total(&profile));
    assert_int_not_equal(table_find(&fitted.strings, name, strlen(name)), TABLE_NONE); /* the heaviest */
    assert_int_not_equal(table_find(&fitted.strings, "[truncated]", strlen("[truncated]")), TABLE_NONE);
    pprof_release(&profile);
    pprof_release(&fitted);
    buffer_release(&file);
    buffer_release(&out);
}

TEST(a_profile_is_fitted_to_pyroscopes_limits_and_keeps_its_total) {
    check_fit(PYROSCOPE_MAX_SAMPLES + 1, 8, PYROSCOPE_MAX_SAMPLES);
    check_fit(3000, 2000, 700);
    check_fit(1500, 2000, 700); /* within the limit for a profile, but no push could carry it */
}

TEST(each_runtimes_columns_get_the_names_that_grafana_knows) {
    static const struct {
        enum profile_type type;
        const char *given[5], *wanted; /* the first is the period's, and the last the amount's */
    } cases[] = {
        {PROFILE_CPU, {"CPU", "sample", "CPU"}, "cpu samples cpu"},
        {PROFILE_HEAP, {"space", "objects", "space"}, "space inuse_objects inuse_space"},
        {PROFILE_HEAP, {"inuse_space", "inuse_objects", "inuse_space"}, "space inuse_objects inuse_space"},
        {PROFILE_HEAP,
         {"space", "alloc_objects", "alloc_space", "inuse_objects", "inuse_space"},
         "space inuse_objects inuse_space"},
        {PROFILE_THREADS, {"threads", "threads"}, "goroutine goroutine"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pprof profile = {0}, fitted = {0};
        pprof_set_period(&profile, cases[i].given[0], "count", 1);
        for (size_t column = 1; column < 5 && cases[i].given[column]; column++)
            pprof_add_column(&profile, cases[i].given[column], "count");
        pprof_add_sample(&profile, &(uint32_t){pprof_add_frame(&profile, "f", NULL, 0)}, 1, 0, (int64_t[]){1, 2, 3, 4});
        struct buffer file = {0}, out = {0}, names = {0};
        struct error err;
        assert_true(pprof_write(&profile, &file, &err) &&
                    pyroscope_backend.size.fit(&settings, &(struct draft){file.data, file.length, cases[i].type, 1},
                                               &out, &err) &&
                    pprof_merge(&fitted, out.data, out.length, NULL, &err));
        buffer_append_text(&names, pprof_text(&fitted, fitted.period_type.type));
        for (size_t column = 0; column < fitted.column_count; column++)
            buffer_printf(&names, " %s", pprof_text(&fitted, fitted.columns[column].type));
        assert_string_equal(names.data, cases[i].wanted);
        assert_int_equal(pprof_total(&fitted), pprof_total(&profile));
        pprof_release(&profile);
        pprof_release(&fitted);
        buffer_release(&file);
        buffer_release(&out);
        buffer_release(&names);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_is_fitted_to_pyroscopes_limits_and_keeps_its_total),
        cmocka_unit_test(each_runtimes_columns_get_the_names_that_grafana_knows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
