#include "sidecar/symbols/confined.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/clock.h"

enum { CPU_SECONDS = 1, WALL_SECONDS = 10 };

static void lower_limit(int resource, rlim_t value) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 ||
        setrlimit(resource, &(struct rlimit){MIN(value, limit.rlim_max), MIN(value, limit.rlim_max)}) != 0)
        _exit(EXIT_FAILURE);
}

/* What RLIMIT_DATA already counts: the sixth number of statm. */
static rlim_t data_bytes(void) {
    char text[160] = "", *at = text;
    AUTO(release_fd) int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (read(fd, text, sizeof text - 1) <= 0)
        _exit(EXIT_FAILURE);
    rlim_t pages = 0;
    for (int i = 0; i < 6; i++)
        pages = strtoull(at, &at, 10);
    return pages * (rlim_t)getpagesize();
}

static _Noreturn void run_child(const struct confined_job *job, int fd) {
    sigset_t blocked; /* the caller's handlers must not run here; a blocked fault still kills */
    sigfillset(&blocked);
    sigdelset(&blocked, SIGALRM);
    sigdelset(&blocked, SIGPIPE);
    sigdelset(&blocked, SIGVTALRM); /* the demangler's */
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    signal(SIGALRM, SIG_DFL);
    signal(SIGPIPE, SIG_DFL);
    alarm(WALL_SECONDS);
    FILE *out = fdopen(fd, "w");
    if (!out)
        _exit(CONFINED_OUT_OF_MEMORY);
    lower_limit(RLIMIT_DATA, data_bytes() + job->memory);
    lower_limit(RLIMIT_CPU, CPU_SECONDS);
    lower_limit(RLIMIT_NOFILE, 0);
    prctl(PR_SET_DUMPABLE, 0);
    if (fd != STDERR_FILENO)
        close(STDERR_FILENO); /* libraries' last words would break the log's format */
    job->work(job->context, out);
    _exit(fflush(out) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static bool judge(int status, struct error *err) {
    int killer = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (killer == SIGKILL || killer == SIGALRM)
        return error_set(err, ETIMEDOUT, "takes too long to read");
    if (killer == SIGPIPE || (!killer && WEXITSTATUS(status) == CONFINED_OUT_OF_MEMORY))
        return error_set(err, ENOMEM, "does not fit the memory budget");
    return status == 0 || error_set(err, EBADMSG, "is damaged, or in a form that cannot be read");
}

int64_t confined_cpu_time(const struct rusage *usage) {
    return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * SECOND +
           (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * 1000;
}

bool confined_run(struct confined_job *job, struct error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(err, EAGAIN, "cannot be read for want of descriptors");
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        run_child(job, ends[1]);
    }
    close(ends[1]);
    FILE *in = child > 0 ? fdopen(ends[0], "r") : NULL;
    if (in) {
        job->receive(job->context, in);
        fclose(in);
    } else {
        close(ends[0]);
    }
    int status;
    struct rusage usage;
    if (child < 0 || TEMP_FAILURE_RETRY(wait4(child, &status, 0, &usage)) != child)
        return error_set(err, EAGAIN, "cannot be read for want of a process");
    job->cpu_used += confined_cpu_time(&usage);
    return judge(status, err);
}
