/* Installs a seccomp filter, as libseccomp makes them, and goes on working. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/programs/native/work.h"

FRAME void *confined_work(void *unused) {
    for (int i = 0; i < 40; i++)
        free(keep(malloc(100000)));
    burn(0.15);
    return unused;
}

static void expect_success(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void work_in_thread_and_child(void) {
    pthread_join(spawn(confined_work, NULL), NULL);
    pid_t child = fork();
    confined_work(NULL);
    if (child == 0)
        _exit(0);
    expect_success(child);
}

/* `calls` ends with a negative number. */
static scmp_filter_ctx filter_of(uint32_t usual, uint32_t listed, const int *calls) {
    scmp_filter_ctx filter = seccomp_init(usual);
    for (; *calls >= 0; calls++)
        CHECK(seccomp_rule_add(filter, listed, *calls, 0) == 0);
    return filter;
}

#define KILLING(...) filter_of(SCMP_ACT_ALLOW, SCMP_ACT_KILL_PROCESS, (const int[]){__VA_ARGS__, -1})
#define ALLOWING(...) filter_of(SCMP_ACT_KILL_PROCESS, SCMP_ACT_ALLOW, (const int[]){__VA_ARGS__, -1})
#define FOR_WORK SYS_clock_gettime, SYS_brk, SYS_mmap, SYS_munmap, SYS_madvise, SYS_exit_group

static void load(scmp_filter_ctx filter) {
    CHECK(seccomp_load(filter) == 0);
}

/* ---- Filters under which the agent goes on ---- */

static void kills_on_other_calls(void) {
    load(KILLING(SYS_ptrace, SYS_mount, SYS_kexec_load));
    work_in_thread_and_child();
}

static void kills_on_other_arguments(void) {
    scmp_filter_ctx filter = KILLING(SYS_ptrace);
    uint32_t kill = SCMP_ACT_KILL_PROCESS;
    CHECK(seccomp_rule_add(filter, kill, SYS_mmap, 1, SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, PROT_EXEC)) == 0);
    CHECK(seccomp_rule_add(filter, kill, SYS_mprotect, 1, SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, PROT_EXEC)) == 0);
    CHECK(seccomp_rule_add(filter, kill, SYS_socket, 1, SCMP_A0(SCMP_CMP_NE, AF_UNIX)) == 0);
    load(filter);
    work_in_thread_and_child();
}

/* The list that the manual gives. */
static void allows_only_what_is_needed(void) {
    load(ALLOWING(FOR_WORK, SYS_rt_sigreturn, SYS_rt_sigprocmask, SYS_rt_sigaction, SYS_sigaltstack, SYS_timer_settime,
                  SYS_timer_delete, SYS_getpid, SYS_gettid, SYS_close, SYS_futex));
    confined_work(NULL);
}

static void kills_on_sockets(void) {
    load(KILLING(SYS_socket, SYS_memfd_create));
    work_in_thread_and_child();
}

static void *stay(void *unused) {
    pause();
    return unused;
}

static void kills_on_new_threads(void) {
    spawn(stay, NULL);
    load(KILLING(SYS_clone, SYS_clone3));
    CHECK(setgid(getgid()) == 0); /* for which the agent's thread would leave, and come back */
    confined_work(NULL);
}

static void refuses_close_range(void) {
    load(filter_of(SCMP_ACT_ALLOW, SCMP_ACT_ERRNO(ENOSYS), (const int[]){SYS_close_range, -1}));
    for (int i = 0; i < 20; i++)
        spawn(stay, NULL);
    int lowest = dup(0);
    for (double end = seconds(CLOCK_MONOTONIC) + 1; seconds(CLOCK_MONOTONIC) < end;) {
        CHECK(close(lowest) == 0);
        nap(0.00001);
        CHECK(dup(0) == lowest);
    }
}

/* ---- Filters under which it stops ---- */

static void *work_for_ever(void *unused) {
    for (;;)
        confined_work(unused);
}

static void confines_busy_threads(void) {
    for (int i = 0; i < 4; i++)
        spawn(work_for_ever, NULL);
    confined_work(NULL);
    scmp_filter_ctx filter = ALLOWING(FOR_WORK, SYS_mprotect, SYS_futex, SYS_openat, SYS_read, SYS_close);
    CHECK(seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1) == 0);
    load(filter);
    confined_work(NULL);
    _exit(0);
}

static void enters_strict_mode(void) {
    confined_work(NULL);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) /* as under another filter */
        return;
    for (volatile long i = 0; i < 100000000; i++)
        continue;
    syscall(SYS_exit, 0);
}

#ifdef INLINE
static void install_by_instruction(uint32_t otherwise) {
    struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW), BPF_STMT(BPF_RET | BPF_K, otherwise)};
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    long result = SYS_seccomp;
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(SECCOMP_SET_MODE_FILTER), "S"(0), "d"(&filter)
                     : "rcx", "r11", "memory");
    for (volatile long i = 0; i < 100000000; i++)
        continue;
    _exit(result != 0);
}

static void kills_by_instruction(void) {
    install_by_instruction(SECCOMP_RET_KILL_PROCESS);
}

static void refuses_by_instruction(void) {
    install_by_instruction(SECCOMP_RET_ERRNO | EPERM);
}
#endif

/* As HAProxy does. */
static void only_gives_up_privileges(void) {
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    confined_work(NULL);
}

/* ---- Children ---- */

static void run_true(int way) {
    char *arguments[] = {"true", NULL}, *variables[] = {"PODPROF_DISABLE=0", environ[0], environ[1], NULL};
    pid_t child = 0;
    if (way == 0)
        execv("/bin/true", arguments);
    else if (way == 1)
        execvp("true", arguments);
    else if (way == 2)
        execve("/bin/true", arguments, variables);
    else if (way == 3)
        execvpe("true", arguments, environ);
    else if (way == 4)
        execl("/bin/sh", "sh", "-c", "test $0$1 = ab", "a", "b", NULL);
    else if (way == 5)
        execlp("true", "true", NULL);
    else if (way == 6)
        execle("/bin/sh", "sh", "-c", "test $ONE = 1", NULL, (char *[]){"ONE=1", environ[0], environ[1], NULL});
    else if (way == 7)
        fexecve(open("/bin/true", O_RDONLY), arguments, environ);
    else if (way == 8)
        _exit(system("true") != 0); // NOLINT(cert-env33-c)
    else if (way == 9)
        _exit(pclose(popen("true", "r")) != 0); // NOLINT(cert-env33-c)
    else if (way == 10)
        execveat(AT_FDCWD, "/bin/true", arguments, environ, 0);
    else if (way == 11)
        syscall(SYS_execve, "/bin/true", arguments, environ);
    else if (way == 12)
        posix_spawn(&child, "/bin/true", NULL, NULL, arguments, environ);
    else
        posix_spawnp(&child, "true", NULL, NULL, arguments, environ);
    expect_success(child);
    _exit(0);
}

static void runs_programs(void) {
    load(KILLING(SYS_socket, SYS_memfd_create));
    for (int way = 0; way < 14; way++) {
        pid_t child = fork();
        if (child == 0)
            run_true(way);
        expect_success(child);
    }
}

static int confine_and_run(void *filter) {
    load(filter);
    run_true(2);
    return 1;
}

/* The filter is the child's alone, though their memory is one. */
static void confines_child_that_shares_memory(void) {
    static char stack[256 * 1024];
    scmp_filter_ctx filter = KILLING(SYS_timer_create, SYS_rt_sigreturn);
    expect_success(clone(confine_and_run, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, filter));
    CHECK(system("test -z \"$PODPROF_DISABLE\"") == 0); // NOLINT(cert-env33-c)
    confined_work(NULL);
}

static int confine_and_search(void *filter) {
    load(filter);
    execl("/absent/true", "true", NULL);
    run_true(2);
    return 1;
}

static void confined_child_searches_for_program(void) {
    static char stack[256 * 1024];
    scmp_filter_ctx filter = KILLING(SYS_memfd_create);
    expect_success(clone(confine_and_search, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, filter));
    CHECK(system("test -z \"$PODPROF_DISABLE\"") == 0); // NOLINT(cert-env33-c)
}

static void expect_death_by_sent_fault(scmp_filter_ctx filter) {
    int status;
    if (fork() == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        load(filter);
        _exit(kill(getpid(), SIGSEGV));
    }
    CHECK(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

static void child_is_sent_a_fault(void) {
    expect_death_by_sent_fault(KILLING(SYS_rt_tgsigqueueinfo));
    expect_death_by_sent_fault(KILLING(SYS_rt_tgsigqueueinfo, SYS_tgkill));
}

/* As Chromium does. */
static void confines_cloned_child(void) {
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        load(ALLOWING(FOR_WORK));
        confined_work(NULL);
        _exit(0);
    }
    expect_success(child);
}

int main(int argc, char **argv) {
    static const struct scene scenes[] = {
        SCENE(kills_on_other_calls),
        SCENE(kills_on_other_arguments),
        SCENE(allows_only_what_is_needed),
        SCENE(kills_on_sockets),
        SCENE(kills_on_new_threads),
        SCENE(refuses_close_range),
        SCENE(confines_busy_threads),
        SCENE(enters_strict_mode),
#ifdef INLINE
        SCENE(kills_by_instruction),
        SCENE(refuses_by_instruction),
#endif
        SCENE(only_gives_up_privileges),
        SCENE(runs_programs),
        SCENE(confines_child_that_shares_memory),
        SCENE(confined_child_searches_for_program),
        SCENE(child_is_sent_a_fault),
        SCENE(confines_cloned_child),
        {0},
    };
    return play(scenes, argc, argv);
}
