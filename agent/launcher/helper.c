#include "agent/launcher/helper.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/core/enroll.h"
#include "agent/core/writer.h"
#include "agent/launcher/sampler.h"

#define FIRST_RETRY_NS INT64_C(10000000)
#define AFTER_EXEC_NS INT64_C(50000000)
#define IDLE_CHECK_NS INT64_C(2000000000) /* for a new sidecar, and for an app that has exec'd */
enum { SHORTEST_SLICE_NS = 100000 };

struct helper {
    const char *folder;
    const struct control *control;
    uint32_t epoch; /* of the sidecar that the app was enrolled with */
    struct app app;
    int refusal; /* why the app cannot be sampled, or 0 */
    bool enrolled;
    bool could_trace; /* some program of the app's */
};

static pid_t parent;
static _Atomic uint32_t *word_of_death;

/* The signal also comes when only one of the app's threads has ended. Exiting lets go of any stopped thread. */
static void leave_if_orphaned(int number __attribute__((unused))) {
    if (getppid() == parent)
        return;
    if (word_of_death)
        *word_of_death = 0;
    _exit(0);
}

static void end_with_app(pid_t app) {
    parent = app;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = leave_if_orphaned}, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL); /* if ignored, stops would not be told */
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    sigprocmask(SIG_UNBLOCK, &mask, NULL);
    prctl(PR_SET_PDEATHSIG, SIGUSR1);
    leave_if_orphaned(0);
}

/* Whoever reads the app's pipes must see their end when the app closes them. */
static void close_inherited(int keep) {
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && fd != keep && fd != dirfd(folder))
            close(fd);
    }
    if (folder)
        closedir(folder);
}

/* With a short slice, Linux 6.12 and later run the helper as soon as it wakes, so a stopped thread waits less. */
static void ask_for_prompt_wake_ups(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {.size = sizeof attributes, .nice = getpriority(PRIO_PROCESS, 0), .runtime = SHORTEST_SLICE_NS};
    system_call(SYS_sched_setattr, 0, &attributes, 0);
}

static void stand_apart(int exec_fd) {
    setsid(); /* signals for the app's group or terminal are not for the helper */
    close_inherited(exec_fd);
    if (chdir("/") != 0)
        _exit(0);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    ask_for_prompt_wake_ups();
}

/* The kernel marks this word however the helper dies, and the sidecar then says so. */
static void leave_word_of_death(struct segment *segment) {
    static struct robust_list_head head;
    static struct robust_list entry;
    word_of_death = &segment->header.tracer;
    entry.next = &head.list;
    head = (struct robust_list_head){.list = {&entry},
                                     .futex_offset = (long)((uintptr_t)word_of_death - (uintptr_t)&entry)};
    *word_of_death = (uint32_t)system_call(SYS_gettid);
    system_call(SYS_set_robust_list, &head, sizeof head);
}

/* The descriptor belongs to one program's memory, and reads as empty after an exec. */
static bool app_has_execd(const struct app *app) {
    char byte;
    return app->memory >= 0 && pread(app->memory, &byte, 1, 0) == 0;
}

/* Returns 0, or why the app cannot be sampled: ENOENT or ESRCH while it is exiting or in the middle of an exec. */
static int open_app(struct app *app) {
    char path[32];
    struct stat status;
    if (app->memory >= 0)
        close(app->memory);
    format_number(path, "/proc/", (unsigned)app->pid, "/mem");
    app->memory = open(path, O_RDONLY);
    int failure = app->memory < 0 ? errno : 0;
    format_number(path, "/proc/", (unsigned)app->pid, "/exe");
    if (stat(path, &status) != 0)
        return errno;
    bool is_same_program = status.st_dev == app->program->device && status.st_ino == app->program->inode;
    if (is_same_program)
        return failure;
    go_program_close(app->program);
    return go_program_open(app->program, path) ?: failure;
}

static bool yama_wants_a_named_tracer(void) {
    char scope = 0;
    int fd = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY);
    if (fd < 0)
        return false;
    bool is_known = read(fd, &scope, 1) == 1;
    close(fd);
    return is_known && scope == '1';
}

/* Yama keeps the helper's name with the app's first thread, which an exec from any other ends. Only the app could name
 * it again. A setuid program is refused too, but then its file is hidden as well as its memory. */
static bool yama_has_forgotten(const struct helper *helper) {
    char path[32];
    format_number(path, "/proc/", (unsigned)helper->app.pid, "/exe");
    bool only_memory_is_refused = helper->refusal == EACCES && helper->app.memory < 0 && access(path, F_OK) == 0;
    return helper->could_trace && only_memory_is_refused && yama_wants_a_named_tracer();
}

static void report_refusal(const struct helper *helper) {
    if (helper->refusal == ENOEXEC)
        segment_report(helper->app.segment,
                       "the app has replaced itself with a program that is not Go, which runs unprofiled; "
                       "remove podprof.dev/runtime: go to profile that program");
    else if (yama_has_forgotten(helper))
        segment_report(helper->app.segment,
                       "the app called exec from a thread other than its first, so Yama (kernel.yama.ptrace_scope 1) "
                       "no longer lets the Go launcher trace it. Call exec from main, after runtime.LockOSThread in "
                       "an init function, or use podprof.dev/pprof-port");
    else
        sampler_report_refusal(&helper->app, helper->refusal);
}

/* No thread has the id 0, so only a sandbox gives any other answer. */
static int tracing_refusal(void) {
    return ptrace(PTRACE_SEIZE, 0, 0, 0) != 0 && errno != ESRCH ? errno : 0;
}

static bool enroll_app(struct helper *helper) {
    struct app *app = &helper->app;
    if (!helper->control)
        helper->control = control_map(helper->folder);
    if (!helper->control)
        return false;
    helper->epoch = helper->control->epoch;
    helper->refusal = open_app(app);
    bool is_between_programs = helper->refusal == ENOENT || helper->refusal == ESRCH;
    if (is_between_programs)
        return false;
    helper->could_trace |= app->memory >= 0;
    struct enrolment enrolment = {.folder = helper->folder,
                                  .pid = app->pid,
                                  .reuse = app->segment,
                                  .runtime = RUNTIME_GO,
                                  .flags = SEGMENT_BATCHES};
    enrolment.types = helper->refusal ? 0 : PROFILE_BIT(PROFILE_CPU);
    if (enroll(&enrolment, &app->segment) != 0)
        return false;
    leave_word_of_death(app->segment);
    modules_forget(app);
    /* Only now, as some sandboxes answer ptrace with death. */
    if (!helper->refusal)
        helper->refusal = tracing_refusal();
    if (helper->refusal) {
        app->segment->header.types = 0;
        report_refusal(helper);
    }
    return true;
}

static bool enrolment_holds(const struct helper *helper) {
    return helper->enrolled && helper->epoch == helper->control->epoch && !app_has_execd(&helper->app);
}

static bool window_is_open(void *context) {
    const struct helper *helper = context;
    bool wants_cpu = helper->control->open & helper->control->allowed & PROFILE_BIT(PROFILE_CPU);
    return wants_cpu && !helper->refusal && enrolment_holds(helper);
}

void helper_run(const char *folder, pid_t app, int exec_fd, struct go_program *program) {
    end_with_app(app);
    stand_apart(exec_fd);
    char byte;
    TEMP_FAILURE_RETRY(read(exec_fd, &byte, 1));
    close(exec_fd);

    static struct helper helper;
    helper = (struct helper){.folder = folder, .app = {.pid = app, .memory = -1, .program = program}};
    for (int64_t retry = FIRST_RETRY_NS;;) {
        leave_if_orphaned(0);
        helper.enrolled = enrolment_holds(&helper) || enroll_app(&helper);
        if (!helper.enrolled || !helper.app.segment) {
            usleep((useconds_t)(retry / 1000));
            retry = MIN(retry * 2, IDLE_CHECK_NS);
            continue;
        }
        retry = FIRST_RETRY_NS;
        struct segment_header *header = &helper.app.segment->header;
        uint32_t doorbell = header->doorbell;
        header->answered = doorbell;
        if (window_is_open(&helper))
            sampler_run(&helper.app, window_is_open, &helper);
        else /* an exec may have come since the enrolment */
            futex_wait(&header->doorbell, doorbell, enrolment_holds(&helper) ? IDLE_CHECK_NS : AFTER_EXEC_NS);
    }
}
