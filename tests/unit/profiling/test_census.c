#include <fcntl.h>
#include <sys/stat.h>

#include "sidecar/profiling/coverage/census.h"
#include "tests/unit/check.h"
#include "tests/unit/sidecar/scratch.h"

enum { START_TICKS = 500 };

static void write_file(int folder, const char *name, const char *text) {
    int fd = openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    assert_true(dprintf(fd, "%s", text) > 0);
    close(fd);
}

/* It is the first process of its pid namespace. */
static void add_first_process(int proc_fd, const char *pid, const char *name) {
    char text[256];
    mkdirat(proc_fd, pid, 0700);
    int folder = openat(proc_fd, pid, O_PATH | O_CLOEXEC);
    snprintf(text, sizeof text, "%s (%s) R 0 0 0 0 0 0 0 0 0 0 100 0 0 0 0 0 1 0 %d", pid, name, START_TICKS);
    write_file(folder, "stat", text);
    snprintf(text, sizeof text, "Name:\t%s\nNSpid:\t%s\t1\n", name, pid);
    write_file(folder, "status", text);
    close(folder);
}

static struct scope two_that_started_in_one_tick(const char *outer, const char *inner) {
    struct scope scope = {.kind = SCOPE_OWN_PIDS, .proc_fd = open(scratch, O_PATH | O_CLOEXEC), .usage_fd = -1};
    add_first_process(scope.proc_fd, "1", outer);
    add_first_process(scope.proc_fd, "7", inner);
    return scope;
}

static void credit_pid_1(struct census *census, const struct scope *scope, const char *name) {
    census_credit(
        census, scope,
        &(struct credit){.pid = 1, .start_ticks = START_TICKS, .name = name, .sampled = 1, .gives_samples = true});
}

TEST(samples_go_to_the_process_of_that_name_when_two_are_pid_1) {
    struct scope scope = two_that_started_in_one_tick("unshare", "server");
    struct census census;
    census_begin(&census, &scope, 0);
    credit_pid_1(&census, &scope, "server");
    assert_true(census_find(&census, 1)->sampled == 0 && census_find(&census, 7)->sampled == 1);
    census_release(&census);
    scope_close(&scope);
}

TEST(two_of_one_name_that_are_both_pid_1_get_a_credit_each) {
    struct scope scope = two_that_started_in_one_tick("server", "server");
    struct census census;
    census_begin(&census, &scope, 0);
    credit_pid_1(&census, &scope, "server");
    credit_pid_1(&census, &scope, "server");
    assert_true(census_find(&census, 1)->sampled == 1 && census_find(&census, 7)->sampled == 1);
    census_release(&census);
    scope_close(&scope);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_go_to_the_process_of_that_name_when_two_are_pid_1),
        cmocka_unit_test(two_of_one_name_that_are_both_pid_1_get_a_credit_each),
    };
    return cmocka_run_group_tests(tests, make_scratch, remove_scratch);
}
