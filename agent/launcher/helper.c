#include "agent/launcher/helper.h"

#include <poll.h>
#include <setjmp.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/socket.h>

#include "agent/core/enroll.h"
#include "agent/core/writer.h"
#include "agent/exec/helpers.h"
#include "agent/launcher/apart.h"
#include "agent/launcher/claims.h"
#include "agent/launcher/family.h"
#include "agent/launcher/go/profiles.h"
#include "agent/launcher/sampler.h"
#include "contract/pod.h"

#define FIRST_RETRY_NS INT64_C(10000000)
#define AFTER_EXEC_NS INT64_C(50000000)
#define IDLE_CHECK_NS INT64_C(2000000000)     /* for a new sidecar, an app that has exec'd, and new descendants */
#define PASSING_REFUSAL_NS INT64_C(300000000) /* as between a change of user and the exec that follows it */
enum { LONGEST_START_MS = 1000 };

static struct helper {
    const char *folder;
    const struct control *control;
    int claims;       /* a descriptor */
    bool is_adoptive; /* another helper made it, and the app is not its parent */
    uint64_t started; /* when the app did */
    struct family family;
    pid_t adoptives[MOST_HELPERS];

    struct app app;
    uint32_t epoch; /* of the sidecar that the app was enrolled with */
    int refusal;    /* why the app cannot be sampled, or 0 */
    int64_t refused_since;
    bool enrolled;
    bool could_trace; /* some program of the app's */
    bool is_idle;     /* the app's present program is not ours to sample */
} helper;

/* A helper that another has just made leaves that one's calls behind by this. */
static jmp_buf new_beginning;

/* ---- Enrolment ---- */

/* A setuid program is refused too, but then its file is hidden as well as its memory. */
static bool is_refused_by_yama(void) {
    return helper.refusal == EACCES && helper.app.memory < 0 &&
           access(proc_path(helper.app.pid, "/exe").text, F_OK) == 0 && yama_wants_a_named_tracer();
}

static void report_refusal(void) {
    struct segment *segment = helper.app.segment;
    if (helper.refusal == ENOEXEC)
        segment_report(segment, FOREIGN_PROGRAM);
    else if (is_refused_by_yama() && helper.is_adoptive)
        segment_report(segment, "a static program started it, so Yama (kernel.yama.ptrace_scope 1) does not let the "
                                "launcher trace it. Make it the container's command, or put " LAUNCHER_PROGRAM
                                " in front of it in the script or the init's arguments; for Go, "
                                "podprof.dev/pprof-port works too");
    else if (is_refused_by_yama() && helper.could_trace) /* it keeps the tracer's name with the first thread */
        segment_report(segment,
                       "the app called exec from a thread other than its first, so Yama (kernel.yama.ptrace_scope 1) "
                       "no longer lets the launcher trace it. Call exec from main, after runtime.LockOSThread in an "
                       "init function, or use podprof.dev/pprof-port");
    else
        sampler_report_refusal(&helper.app, helper.refusal);
}

static void report_what_is_missing(void) {
    const struct app *app = &helper.app;
    if (app->kind == PROGRAM_GO && !app->go.bytes)
        segment_report(app->segment, "it has only `cpu`, with no Go frames, as its function table was not understood; "
                                     "it may be obfuscated, or of a Go release that podprof does not know");
    if (app->kind == PROGRAM_DYNAMIC && !app->go.bytes)
        segment_report(app->segment, "it has only CPU stacks of native code, as a static program started it without "
                                     "podprof's " PRELOAD_VARIABLE "; let that program pass the variable on");
}

/* No thread has the id 0, so only a sandbox gives any other answer. */
static int tracing_refusal(void) {
    return ptrace(PTRACE_SEIZE, 0, 0, 0) != 0 && errno != ESRCH ? errno : 0;
}

static bool find_sidecar(void) {
    if (helper.control)
        return true;
    helper.control = control_map(helper.folder);
    helper.claims = helper.control ? (int)control_open(helper.folder) : -1;
    claims_take(helper.claims, helper.app.pid);
    return helper.control;
}

static bool refusal_may_pass(void) {
    int64_t now = clock_now(CLOCK_MONOTONIC);
    helper.refused_since = helper.refusal == EACCES ? helper.refused_since ?: now : 0;
    return helper.refused_since && now - helper.refused_since < PASSING_REFUSAL_NS;
}

/* False if there is nothing to tell the sidecar, or not yet. */
static bool look_at_app(void) {
    struct app *app = &helper.app;
    helper.refusal = app_open(app);
    if (helper.refusal == EACCES && apart_take_user_of(app->pid))
        helper.refusal = app_open(app);
    bool is_between_programs = helper.refusal == ENOENT || helper.refusal == ESRCH;
    if (is_between_programs || refusal_may_pass())
        return false;
    helper.could_trace |= app->memory >= 0;
    bool is_hidden =
        helper.is_adoptive && helper.refusal == EACCES && !is_refused_by_yama(); /* it may have the agent */
    helper.is_idle = is_hidden || process_is_not_ours_to_sample(app->pid);
    return !helper.is_idle;
}

static bool enroll_app(void) {
    struct app *app = &helper.app;
    if (!find_sidecar())
        return false;
    helper.epoch = helper.control->epoch;
    go_profiles_heed(app, helper.control);
    go_profiles_forget();
    if (!look_at_app())
        return false;
    struct enrolment enrolment = {.folder = helper.folder,
                                  .pid = app->pid,
                                  .name = app->status.name,
                                  .reuse = app->segment,
                                  .runtime = app->go.bytes ? RUNTIME_GO : RUNTIME_NATIVE,
                                  .flags = SEGMENT_BATCHES};
    enrolment.types = helper.refusal ? 0 : PROFILE_BIT(PROFILE_CPU) | go_profiles_examine(app);
    if (enroll(&enrolment, &app->segment) != 0)
        return false;
    apart_leave_word_in(app->segment);
    app_forget_modules(app);
    /* Only now, as some sandboxes answer ptrace with death. */
    if (!helper.refusal)
        helper.refusal = tracing_refusal();
    if (helper.refusal) {
        go_profiles_forget();
        app->segment->header.types = 0;
        report_refusal();
    } else {
        report_what_is_missing();
    }
    return true;
}

static bool enrolment_holds(void) {
    return helper.enrolled && helper.epoch == helper.control->epoch && !app_has_execd(&helper.app);
}

/* An exec can end it, and with no descriptor of the memory nothing else would tell of that. */
static bool refusal_has_ended(void) {
    int memory = helper.app.memory < 0 ? open(proc_path(helper.app.pid, "/mem").text, O_RDONLY) : -1;
    return memory >= 0 && close(memory) == 0;
}

/* ---- Descendants ---- */

static pid_t *find_free_place(void) {
    pid_t *free_place = NULL;
    for (pid_t *place = helper.adoptives; place < helper.adoptives + MOST_HELPERS; place++) {
        if (*place && waitpid(*place, NULL, WNOHANG | __WCLONE) != 0)
            *place = 0;
        free_place = *place ? free_place : place;
    }
    return free_place;
}

static _Noreturn void become_adoptive(pid_t pid, int seat) {
    apart_end_with(0);
    apart_leave_word_in(NULL);
    go_profiles_forget();
    sampler_forget();
    app_close(&helper.app);
    if (helper.app.segment)
        munmap(helper.app.segment, sizeof *helper.app.segment);
    apart_begin(seat, -1);
    helper = (struct helper){.folder = helper.folder,
                             .is_adoptive = true,
                             .app = {.pid = pid, .memory = -1, .generation = helper.app.generation}};
    if (!proc_read_status(pid, &helper.app.status))
        apart_leave();
    helper.started = helper.app.status.started;
    longjmp(new_beginning, 1);
}

static bool adopt(pid_t pid) {
    if (claim_holder(helper.claims, pid) || process_is_not_ours_to_sample(pid))
        return true;
    pid_t *place = find_free_place();
    int seat = (int)control_open(helper.folder);
    long child = place && claims_take_seat(seat) ? system_call(SYS_clone, 0) : -1;
    if (child == 0)
        become_adoptive(pid, seat);
    close(seat);
    claims_take(helper.claims, helper.app.pid); /* which that has ended */
    if (child > 0)
        *place = (pid_t)child;
    else if (helper.app.segment)
        segment_report(helper.app.segment, "a process that it started runs unprofiled, as " NO_SEAT);
    return child > 0;
}

static bool has_family(void) {
    return !helper.is_adoptive && helper.enrolled;
}

static void look_after_family(bool is_in_window) {
    if (!has_family() || family_time_to_look(&helper.family, is_in_window) > 0)
        return;
    find_free_place(); /* which reaps */
    family_look(&helper.family, adopt);
}

/* One that the app has named as its tracer does better. */
static bool adoption_has_ended(void) {
    struct proc_status now;
    return helper.is_idle || !proc_read_status(helper.app.pid, &now) || now.is_zombie ||
           now.started != helper.started || (helper.control && claim_holder(helper.claims, helper.app.pid));
}

/* ---- The loop ---- */

/* An emulator such as Valgrind loads the agent with no exec, so only the dismissal tells of it. */
static bool window_is_open(void) {
    bool wants_cpu = helper.control->open & helper.control->allowed & PROFILE_BIT(PROFILE_CPU);
    look_after_family(wants_cpu);
    return wants_cpu && !helper.refusal && enrolment_holds() && !apart_dismissal_is_waiting();
}

static bool is_ready_for_tick(void) {
    if (!window_is_open())
        return false;
    go_profiles_await_start(&helper.app, helper.control->wanted);
    return true;
}

static int64_t time_to_sleep(void) {
    if (!enrolment_holds()) /* an exec may have come since the enrolment */
        return AFTER_EXEC_NS;
    int64_t to_next_look = has_family() ? family_time_to_look(&helper.family, false) : IDLE_CHECK_NS;
    return MAX(MIN(to_next_look, IDLE_CHECK_NS), 0);
}

/* A window's last records must be written before the doorbell that closed it is answered. */
static int64_t answer(uint32_t doorbell) {
    struct segment_header *header = &helper.app.segment->header;
    bool is_asked = header->answered != doorbell;
    int64_t to_next = enrolment_holds() ? go_profiles_attend(&helper.app, helper.control, is_asked) : INT64_MAX;
    header->answered = doorbell;
    return to_next;
}

/* The one that closes the `cpu` window is answered once the sampler has returned. */
static void answer_in_cpu_window(void) {
    uint32_t doorbell = helper.app.segment->header.doorbell;
    if (helper.control->open & PROFILE_BIT(PROFILE_CPU))
        answer(doorbell);
}

static void sample_or_sleep(void) {
    struct segment_header *header = &helper.app.segment->header;
    uint32_t doorbell = header->doorbell;
    int64_t to_next = answer(doorbell);
    if (window_is_open())
        sampler_run(&helper.app, is_ready_for_tick, answer_in_cpu_window);
    else if (!sampler_tend())
        futex_wait(&header->doorbell, doorbell, MAX(MIN(time_to_sleep(), to_next), 0));
}

static _Noreturn void serve(void) {
    for (int64_t retry = FIRST_RETRY_NS;;) {
        apart_leave_if_orphaned();
        if (apart_was_dismissed() && !helper.is_adoptive && process_is_not_ours_to_sample(helper.app.pid)) {
            family_look_for_last_time(&helper.family, adopt);
            apart_leave();
        }
        if (helper.is_adoptive && adoption_has_ended())
            apart_leave();
        helper.is_idle = helper.is_idle && helper.app.memory >= 0 && !app_has_execd(&helper.app);
        if (!helper.is_idle)
            helper.enrolled = (enrolment_holds() && !refusal_has_ended()) || enroll_app();
        if (helper.enrolled && helper.app.segment) {
            retry = FIRST_RETRY_NS;
            sample_or_sleep();
        } else if (!sampler_tend() && !(helper.is_idle && helper.is_adoptive)) {
            bool was_woken = usleep((useconds_t)(retry / 1000)) != 0;
            retry = was_woken ? FIRST_RETRY_NS : MIN(retry * 2, IDLE_CHECK_NS);
        }
    }
}

/* The line is a socket pair. The helper's byte says that it has let go of all that was the app's, and the end of the
 * stream that the app has been exec'd. */
static _Noreturn void begin(const char *folder, pid_t app, int line, int seat) {
    apart_end_with(app);
    apart_begin(line, seat);
    helper = (struct helper){.folder = folder, .app = {.pid = app, .memory = -1}};
    find_sidecar();
    char byte = 0;
    send(line, &byte, 1, MSG_NOSIGNAL);
    TEMP_FAILURE_RETRY(read(line, &byte, 1));
    close(line);
    family_start(&helper.family, app);
    setjmp(new_beginning);
    serve();
}

pid_t helper_start(const char *folder, int seat) {
    int line[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line) != 0)
        return -errno;
    const uint64_t all = UINT64_MAX;
    uint64_t before;
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    pid_t app = getpid();
    long child = system_call(SYS_clone, 0); /* with no exit signal, which hides it from the app's wait() */
    if (child == 0)
        begin(folder, app, line[1], seat);
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    close(line[1]);
    poll(&(struct pollfd){line[0], POLLIN, 0}, 1, LONGEST_START_MS);
    return (pid_t)child;
}

void helper_wake(pid_t pid) {
    kill(pid, APART_WAKING_SIGNAL);
}
