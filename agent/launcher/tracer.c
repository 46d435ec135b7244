#include "agent/launcher/tracer.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

/* The kernel's own results for a call that it will start again. */
enum { RESTART_FIRST = 512, RESTART_UNLESS_HANDLED = 514, RESTART_LAST = 516 };

enum { DEADLOCK_CHECK_US = 250 * 1000 };

static volatile sig_atomic_t seizing;
static unsigned windows;

/* Without WNOWAIT the kernel would hand a stop's signal over, and it would be lost if the helper died. Without
 * __WALL it tells of traced threads alone, and not of the helpers that this one has made. */
static bool peek_event(siginfo_t *event) {
    *event = (siginfo_t){0};
    return waitid(P_ALL, 0, event, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) == 0;
}

static bool tells_of_an_end(const siginfo_t *event) {
    return event->si_pid && event->si_code != CLD_TRAPPED;
}

/* Passes the news of a thread's end on to its process. */
static void reap(pid_t thread) {
    waitid(P_PID, (id_t)thread, &(siginfo_t){0}, WEXITED | WNOHANG | __WALL);
}

/* An exec kills the app's other threads and waits for their tracer to reap them, under a lock that PTRACE_SEIZE needs.
 * Only a signal gets the helper out of that call, and the kernel starts it again afterwards. */
static void break_deadlock(int number __attribute__((unused))) {
    int saved_errno = errno;
    for (siginfo_t event; seizing && peek_event(&event) && tells_of_an_end(&event);)
        reap(event.si_pid);
    errno = saved_errno;
}

void tracer_begin(void) {
    if (windows++)
        return;
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = break_deadlock, .sa_flags = SA_RESTART}, NULL);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, DEADLOCK_CHECK_US}, {0, DEADLOCK_CHECK_US}}, NULL);
}

void tracer_end(void) {
    if (windows && --windows == 0)
        setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

void tracer_forget(void) {
    windows = 0;
}

int tracer_ask_to_stop(pid_t thread) {
    seizing = true;
    long result = ptrace(PTRACE_SEIZE, thread, 0, 0);
    seizing = false;
    if (result != 0)
        return errno;
    ptrace(PTRACE_INTERRUPT, thread, 0, 0); /* fails only if the thread is ending, or in an exec */
    return 0;
}

void tracer_ask_again(pid_t thread) {
    ptrace(PTRACE_INTERRUPT, thread, 0, 0);
}

static bool is_among(long call, const long *calls, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (call == calls[i])
            return true;
    return false;
}

static bool is_sleep(long call) {
    static const long CALLS[] = {SYS_futex, SYS_nanosleep, SYS_clock_nanosleep, SYS_restart_syscall,
                                 TRACEE_WAITING_CALLS};
    return is_among(call, CALLS, sizeof CALLS / sizeof *CALLS);
}

/* Most calls go on by themselves after a stop. These fail with EINTR, having done nothing; see signal(7). */
static bool fails_when_stopped(long call) {
    static const long CALLS[] = {TRACEE_EPOLL_CALLS, SYS_rt_sigtimedwait, SYS_semop,          SYS_semtimedop,
                                 SYS_io_getevents,   SYS_accept,          SYS_accept4,        SYS_read,
                                 SYS_readv,          SYS_recvfrom,        SYS_recvmsg,        SYS_recvmmsg,
                                 SYS_write,          SYS_writev,          SYS_sendto,         SYS_sendmsg,
                                 SYS_sendmmsg,       SYS_connect,         SYS_io_uring_enter, SYS_sendfile,
                                 SYS_splice};
    return is_among(call, CALLS, sizeof CALLS / sizeof *CALLS);
}

static void inspect_call(struct stop *stop) {
    long call = stop->registers.call, failure = -stop->registers.call_result;
    if (call < 0)
        return;
    stop->in_call = true;
    stop->in_sleep = is_sleep(call);
    stop->was_woken = failure == EINTR || (failure >= RESTART_FIRST && failure <= RESTART_LAST);
    /* If a real signal has a handler to run, the call still fails with EINTR, as it should. */
    if (failure == EINTR && fails_when_stopped(call))
        tracee_set_call_result(stop->thread, -RESTART_UNLESS_HANDLED);
}

enum stop_result tracer_next_stop(struct stop *stop) {
    siginfo_t event;
    if (!peek_event(&event))
        return STOP_NONE_ASKED;
    if (!event.si_pid)
        return STOP_NOT_YET;
    *stop = (struct stop){.thread = event.si_pid, .ended = tells_of_an_end(&event)};
    if (stop->ended) {
        reap(stop->thread);
        return STOP_FOUND;
    }
    bool met_a_signal = event.si_status >> 8 != PTRACE_EVENT_STOP;
    stop->signal = met_a_signal ? event.si_status : 0;
    stop->is_for_job_control = !met_a_signal && (event.si_status & 0xff) != SIGTRAP;
    if (tracee_read_registers(stop->thread, &stop->registers))
        inspect_call(stop);
    else
        stop->ended = true; /* killed meanwhile */
    return STOP_FOUND;
}

void tracer_resume(const struct stop *stop) {
    if (!stop->ended)
        ptrace(PTRACE_DETACH, stop->thread, 0, (uintptr_t)stop->signal);
}
