#include "common/symbols/confined.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/clock.h"

enum { EXIT_POLL_MICROSECONDS = 100, LONGEST_POLL_MICROSECONDS = 5000, STATIC_DATA_BYTES = 2 << 20 };
#define TIME_TO_DIE (100 * MILLISECOND)

/* A killed child that is stuck in the kernel, as on a dead disk. No other is started until it has gone. */
static pid_t straggler;

/* ---- The child ---- */

static void lower_limit(int resource, rlim_t value) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 ||
        setrlimit(resource, &(struct rlimit){MIN(value, limit.rlim_cur), MIN(value, limit.rlim_cur)}) != 0)
        _exit(EXIT_FAILURE);
}

/* What RLIMIT_DATA already counts: the sixth number of statm. A caller that is itself confined cannot open that, and
 * has little data but its heap. */
static rlim_t data_bytes(void) {
    char text[160] = "", *at = text;
    AUTO(release_fd) int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (read(fd, text, sizeof text - 1) <= 0) {
        struct mallinfo2 heap = mallinfo2();
        return heap.arena + heap.hblkhd + STATIC_DATA_BYTES;
    }
    rlim_t pages = 0;
    for (int i = 0; i < 6; i++)
        pages = strtoull(at, &at, 10);
    return pages * (rlim_t)getpagesize();
}

static _Noreturn void run_child(const struct confined_job *job, int fd) {
    sigset_t blocked; /* the caller's handlers must not run here; a blocked fault still kills */
    sigfillset(&blocked);
    sigdelset(&blocked, SIGPIPE);
    sigdelset(&blocked, SIGVTALRM); /* for work that sets itself a shorter limit */
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    signal(SIGVTALRM, SIG_DFL);
    signal(SIGPIPE, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    FILE *out = fdopen(fd, "w");
    if (!out)
        _exit(CONFINED_OUT_OF_MEMORY);
    lower_limit(RLIMIT_DATA, data_bytes() + job->memory);
    lower_limit(RLIMIT_CPU, job->cpu_seconds ?: 1);
    lower_limit(RLIMIT_NOFILE, 0);
    prctl(PR_SET_DUMPABLE, 0);
    if (fd != STDERR_FILENO)
        close(STDERR_FILENO); /* libraries' last words would break the log's format */
    job->work(job->context, out);
    _exit(fflush(out) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* ---- The caller ---- */

struct child {
    pid_t pid;
    int output;
    int64_t started, patience, cpu_used;
    bool has_stalled;
};

static int64_t patience_left(struct child *child) {
    clockid_t clock;
    if (clock_getcpuclockid(child->pid, &clock) == 0)
        child->cpu_used = MAX(child->cpu_used, clock_read(clock));
    return child->patience - MAX(clock_steady() - child->started - child->cpu_used, 0);
}

/* A stall reads as the end of the output. */
static ssize_t read_output(void *context, char *bytes, size_t size) {
    struct child *child = context;
    for (int64_t left; !child->has_stalled && (left = patience_left(child)) > 0;)
        if (poll(&(struct pollfd){child->output, POLLIN, 0}, 1, (int)(left / MILLISECOND) + 1) > 0)
            return read(child->output, bytes, size);
    child->has_stalled = true;
    return 0;
}

static bool reap(struct child *child, int *status) {
    struct rusage usage = {0};
    pid_t found = wait4(child->pid, status, WNOHANG, &usage);
    child->cpu_used = MAX(child->cpu_used, confined_cpu_time(&usage));
    return found != 0;
}

static void kill_and_reap(struct child *child) {
    kill(child->pid, SIGKILL);
    for (int64_t deadline = clock_steady() + TIME_TO_DIE; !reap(child, &(int){0}); usleep(EXIT_POLL_MICROSECONDS)) {
        if (clock_steady() > deadline) {
            straggler = child->pid;
            return;
        }
    }
}

/* False if it has stalled. */
static bool await_exit(struct child *child, int *status) {
    for (useconds_t pause = EXIT_POLL_MICROSECONDS; !child->has_stalled;
         pause = MIN(2 * pause, LONGEST_POLL_MICROSECONDS)) {
        if (reap(child, status))
            return true;
        child->has_stalled = patience_left(child) <= 0;
        usleep(pause);
    }
    kill_and_reap(child);
    return false;
}

static bool error_stalled(struct error *err) {
    return error_set(err, EBUSY, "could not be read in time");
}

static bool judge(int status, struct error *err) {
    int killer = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (killer == SIGKILL || killer == SIGVTALRM)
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
    if (straggler && waitpid(straggler, NULL, WNOHANG) != 0)
        straggler = 0;
    if (straggler || job->patience <= 0)
        return error_stalled(err);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(err, EAGAIN, "cannot be read for want of descriptors");
    malloc_trim(0); /* or a free page that the child uses is charged twice, and no limit counts that */
    struct child child = {.pid = fork(), .output = ends[0], .patience = job->patience};
    if (child.pid == 0) {
        close(ends[0]);
        run_child(job, ends[1]);
    }
    child.started = clock_steady();
    close(ends[1]);
    FILE *in = child.pid > 0 ? fopencookie(&child, "r", (cookie_io_functions_t){.read = read_output}) : NULL;
    if (in) {
        job->receive(job->context, in);
        fclose(in);
    }
    close(ends[0]);
    if (child.pid < 0)
        return error_set(err, EAGAIN, "cannot be read for want of a process");
    int status = -1;
    bool has_exited = await_exit(&child, &status);
    job->patience -= MAX(clock_steady() - child.started - child.cpu_used, 0);
    job->cpu_used += child.cpu_used;
    return has_exited ? judge(status, err) : error_stalled(err);
}
