#include "tests/unit/check.h"

#include "sidecar/profiling/coverage/memory_use.h"

#define V2_STAT "anon 500\nfile 420\nkernel 30\nshmem 100\nanon_thp 7\ninactive_file 250\nactive_file 70\n"
#define V1_STAT                                                                                                        \
    "rss 1\ntotal_rss_huge 7\ntotal_rss 500\ntotal_shmem 100\ntotal_inactive_file 250\ntotal_active_file 70\n"

TEST(the_parts_and_the_profile_make_up_the_working_set) {
    static const struct {
        const char *stat;
        enum cgroup_hierarchy hierarchy;
        uint64_t usage, explained;
        struct memory_use left;
    } rows[] = {
        {V2_STAT, CGROUP_V2, 950, 0, {500, 100, 70, 30}}, {V1_STAT, CGROUP_V1_MEMORY, 950, 200, {300, 100, 70, 30}},
        {V2_STAT, CGROUP_V2, 950, 560, {0, 40, 70, 30}},  {V2_STAT, CGROUP_V2, 950, 9000, {0, 0, 70, 30}},
        {V2_STAT, CGROUP_V2, 800, 0, {500, 50, 0, 0}}, /* it shrank between the two reads */
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        struct memory_use use;
        assert_true(memory_use_read(rows[i].usage, rows[i].stat, rows[i].hierarchy, &use));
        use = memory_use_beyond(use, rows[i].explained);
        assert_memory_equal(&use, &rows[i].left, sizeof use);
    }
    assert_false(memory_use_read(950, V1_STAT, CGROUP_V2, &(struct memory_use){0}));
}

TEST(a_count_is_found_by_its_whole_key) {
    uint64_t count = 9;
    assert_true(cgroup_count_read("oom_kill_disable 0\nunder_oom 0\noom_kill 3\n", "oom_kill", &count));
    assert_int_equal(count, 3);
    assert_false(cgroup_count_read("oom 1\noom_kill 4", "oom_kill", &count)); /* cut short */
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_parts_and_the_profile_make_up_the_working_set),
                                       cmocka_unit_test(a_count_is_found_by_its_whole_key)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
