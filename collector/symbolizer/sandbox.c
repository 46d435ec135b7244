#include "collector/symbolizer/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "collector/symbolizer/terms.h"
#include "common/symbols/collector_terms.h"

enum { MAX_DESCRIPTORS = 16, MAX_DATA_BYTES = SYMBOLS_READER_BUDGET_BYTES + (32 << 20) };

/* glibc's fstat is newfstatat, which would also tell of any path. These stand in for it, in libelf too. */
int fstat(int fd, struct stat *buf) {
    return (int)syscall(SYS_fstat, fd, buf);
}

int fstat64(int fd, struct stat64 *buf) {
    return (int)syscall(SYS_fstat, fd, buf);
}

static const char *const HARMLESS_CALLS[] = {
    "read",         "pread64",
    "write",        "lseek",
    "close",        "fstat",
    "pipe2",        "poll",
    "ppoll",        "brk",
    "munmap",       "mremap",
    "madvise",      "futex",
    "getrandom",    "clock_gettime",
    "clock_getres", "clock_nanosleep",
    "setitimer",    "getrusage",
    "wait4",        "exit_group",
    "rt_sigaction", "rt_sigprocmask",
    "rt_sigreturn", "restart_syscall",
    "seccomp",
};

/* These are allowed where the argument, masked, has the value. */
static const struct {
    const char *name;
    unsigned argument;
    uint64_t mask, value;
} NARROWED_CALLS[] = {
    {"mmap", 3, MAP_SHARED | MAP_GROWSDOWN, 0}, /* RLIMIT_DATA counts neither */
    {"fcntl", 1, UINT32_MAX, F_DUPFD_CLOEXEC},
    {"fcntl", 1, UINT32_MAX, F_GETFL},
    {"prlimit64", 0, UINT32_MAX, 0}, /* its own */
    {"prctl", 0, UINT32_MAX, PR_SET_PDEATHSIG},
    {"clone", 0, UINT32_MAX, CLONE_CHILD_CLEARTID | CLONE_CHILD_SETTID | SIGCHLD}, /* fork */
};

static scmp_filter_ctx childless;

/* The children run libdw and the demangler, the code that is least fit for hostile input. */
static void forbid_grandchildren(void) {
    if (seccomp_load(childless) != 0)
        _exit(EXIT_FAILURE);
}

/* These return 0 or a negative errno, as libseccomp does. */
static int prepare_children(void) {
    if (!(childless = seccomp_init(SCMP_ACT_ALLOW)))
        return -ENOMEM;
    return seccomp_attr_set(childless, SCMP_FLTATR_CTL_NNP, 0) /* it is inherited */
               ?: seccomp_rule_add(childless, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 0)
                      ?: -pthread_atfork(NULL, NULL, forbid_grandchildren);
}

static int load_filter(void) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int result = filter ? 0 : -ENOMEM;
    for (size_t i = 0; !result && i < COUNT_OF(HARMLESS_CALLS); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(HARMLESS_CALLS[i]), 0);
    for (size_t i = 0; !result && i < COUNT_OF(NARROWED_CALLS); i++)
        result = seccomp_rule_add(
            filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(NARROWED_CALLS[i].name), 1,
            SCMP_CMP(NARROWED_CALLS[i].argument, SCMP_CMP_MASKED_EQ, NARROWED_CALLS[i].mask, NARROWED_CALLS[i].value));
    result = result ?: seccomp_load(filter);
    seccomp_release(filter);
    return result;
}

static bool limit(int resource, rlim_t most) {
    struct rlimit now;
    return getrlimit(resource, &now) == 0 &&
           (now.rlim_max <= most || setrlimit(resource, &(struct rlimit){most, most}) == 0);
}

/* Should the container run out of memory, the kernel is to end this process and not the collector. */
static void volunteer_for_oom_kill(void) {
    AUTO(release_file) FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score)
        fputs("1000", score);
}

bool sandbox_enter(struct error *err) {
    volunteer_for_oom_kill();
    if (!limit(RLIMIT_DATA, MAX_DATA_BYTES) || !limit(RLIMIT_CPU, SYMBOLIZER_SECONDS) ||
        !limit(RLIMIT_NOFILE, MAX_DESCRIPTORS) || !limit(RLIMIT_FSIZE, 0) || !limit(RLIMIT_CORE, 0))
        return error_errno(err, "limit the reader of debug files");
    int result = prepare_children() ?: load_filter();
    return result == 0 ||
           error_set(err, EPERM, "debug files are read only under seccomp, which fails here: %s", strerror(-result));
}
