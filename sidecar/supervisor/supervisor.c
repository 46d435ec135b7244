#include "sidecar/supervisor/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/log.h"
#include "sidecar/supervisor/memory_guard.h"
#include "sidecar/supervisor/registry.h"

enum { INTAKE_BUFFER_BYTES = 12 * 1024, DEADLINE_CHECK_MILLISECONDS = 50 };
#define READY_AT_THE_LATEST (2 * SECOND)
#define KILL_AFTER_IN_A_POD (6 * SECOND)
#define KILL_AFTER_ELSEWHERE (120 * SECOND)
#define FIRST_RESTART_DELAY (100 * MILLISECOND)
#define LONGEST_RESTART_DELAY (30 * SECOND)
#define HEALTHY_LIFE (5 * SECOND) /* a worker that dies sooner is restarted more slowly each time */

enum poll_slot { POLL_SIGNALS, POLL_INTAKE, POLL_REGISTRY /* and the slots after it */ };

enum phase {
    RUNNING,
    HANDING_OVER, /* it was told to stop, and the worker has yet to get the last registrations */
    FLUSHING,     /* the worker has been told too */
};

struct supervisor {
    const struct supervisor_options *options;
    enum phase phase;
    struct registry registry;
    struct memory_guard memory;
    struct pollfd *polls;
    int signals;

    pid_t worker; /* 0 while there is none */
    int intake;   /* -1 likewise */
    unsigned starts;
    int64_t started, restart_delay;
    int64_t restart_at, ready_by, kill_at; /* deadlines; 0 is never */
};

static void close_held_files(struct supervisor *self) {
    registry_close_files(&self->registry);
    memory_guard_close(&self->memory);
    close(self->signals);
}

/* ---- The worker ---- */

static void mark_ready(struct supervisor *self) {
    struct error err;
    if (self->ready_by && !volume_mark_ready(self->options->config->volume, &err))
        log_error("%s", err.text);
    self->ready_by = 0;
}

static void listen_to_worker(struct supervisor *self) {
    for (;;) {
        struct intake_message message;
        long size = recv(self->intake, &message, sizeof message, MSG_DONTWAIT);
        bool has_hung_up = size == 0 || (size < 0 && errno != EAGAIN);
        if (has_hung_up)
            close(TAKE_FD(self->intake));
        if (size != sizeof message)
            return;
        if (message.kind == INTAKE_READY)
            mark_ready(self);
        else
            registry_forget(&self->registry, message.id);
    }
}

static void schedule_restart(struct supervisor *self) {
    bool keeps_dying = self->restart_delay && clock_steady() - self->started <= HEALTHY_LIFE;
    self->restart_delay = keeps_dying ? MIN(2 * self->restart_delay, LONGEST_RESTART_DELAY) : FIRST_RESTART_DELAY;
    self->restart_at = clock_steady() + self->restart_delay;
}

static void start_worker(struct supervisor *self) {
    enum { OURS, THE_WORKERS };
    int ends[2] = {-1, -1};
    self->started = clock_steady();
    self->restart_at = 0;
    memory_guard_expect_worker(&self->memory);
    pid_t worker = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (worker == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(ends[OURS]);
        close_held_files(self);
        exit(self->options->worker(self->options->context, ends[THE_WORKERS], self->starts));
    }
    if (worker < 0) {
        log_error("cannot start the worker: %s", strerror(errno));
        release_fd(&ends[OURS]);
        release_fd(&ends[THE_WORKERS]);
        schedule_restart(self);
        return;
    }
    close(ends[THE_WORKERS]);
    self->worker = worker;
    self->intake = ends[OURS];
    self->starts++;
    registry_brief_worker(&self->registry, self->intake);
    /* Descriptors in flight count against the limit of our uid, which may be the app's too. */
    setsockopt(self->intake, SOL_SOCKET, SO_SNDBUF, &(int){INTAKE_BUFFER_BYTES}, sizeof(int));
}

static void on_worker_ended(struct supervisor *self, int status) {
    self->worker = 0;
    if (self->intake >= 0)
        close(TAKE_FD(self->intake));
    bool was_meant_to = self->phase != RUNNING && status == 0;
    if (was_meant_to)
        return;
    const char *consequence = self->phase == RUNNING ? "starting another" : "its last profiles may be lost";
    if (WIFSIGNALED(status))
        log_error("the worker was killed by signal %d; %s", WTERMSIG(status), consequence);
    else
        log_error("the worker exited with status %d; %s", WEXITSTATUS(status), consequence);
    schedule_restart(self);
}

/* As PID 1 it inherits orphans too. */
static void reap(struct supervisor *self) {
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;)
        if (child == self->worker)
            on_worker_ended(self, status);
}

/* ---- Stopping ---- */

static void begin_to_stop(struct supervisor *self) {
    registry_serve_all(&self->registry); /* a process that has only just called belongs in the last profile */
    self->phase = HANDING_OVER;
    self->kill_at = clock_steady() + (*self->options->config->pod ? KILL_AFTER_IN_A_POD : KILL_AFTER_ELSEWHERE);
}

static bool is_due(int64_t deadline) {
    return deadline && clock_steady() >= deadline;
}

/* Each registration costs the worker memory, so while that is short they stay here. */
static bool has_news_to_pass(const struct supervisor *self) {
    return registry_has_news(&self->registry) && !self->memory.is_short;
}

static void stop_worker(struct supervisor *self) {
    bool has_handed_over = !has_news_to_pass(self) || self->intake < 0;
    if (self->phase == HANDING_OVER && has_handed_over && kill(self->worker, SIGTERM) == 0)
        self->phase = FLUSHING;
    if (is_due(self->kill_at))
        kill(self->worker, SIGKILL);
}

/* ---- The loop ---- */

static void take_signals(struct supervisor *self) {
    for (struct signalfd_siginfo info; read(self->signals, &info, sizeof info) == sizeof info;) {
        if (info.ssi_signo == SIGCHLD)
            reap(self);
        else if (self->phase == RUNNING)
            begin_to_stop(self);
    }
}

/* In milliseconds; -1 is for ever. */
static int longest_wait(const struct supervisor *self) {
    if (self->restart_at || self->ready_by || self->kill_at)
        return DEADLINE_CHECK_MILLISECONDS;
    if (!self->memory.look_by)
        return -1;
    return (int)(MAX(self->memory.look_by - clock_steady(), 0) / MILLISECOND) + 1;
}

static void wait_for_events(struct supervisor *self) {
    short intake_events = has_news_to_pass(self) ? POLLIN | POLLOUT : POLLIN;
    self->polls[POLL_SIGNALS] = (struct pollfd){.fd = self->signals, .events = POLLIN};
    self->polls[POLL_INTAKE] = (struct pollfd){.fd = self->intake, .events = intake_events};
    bool takes_callers = self->phase == RUNNING && !self->memory.is_short;
    registry_fill_polls(&self->registry, takes_callers, &self->polls[POLL_REGISTRY]);
    poll(self->polls, POLL_REGISTRY + registry_poll_count(&self->registry), longest_wait(self));
}

static void supervise(struct supervisor *self) {
    start_worker(self);
    while (self->phase == RUNNING || self->worker) {
        wait_for_events(self);
        if (self->polls[POLL_INTAKE].revents & ~POLLOUT)
            listen_to_worker(self);
        registry_serve(&self->registry, &self->polls[POLL_REGISTRY]);
        if (self->polls[POLL_SIGNALS].revents)
            take_signals(self);
        memory_guard_look(&self->memory, self->worker);
        if (self->phase == RUNNING && is_due(self->restart_at))
            start_worker(self);
        if (is_due(self->ready_by))
            mark_ready(self);
        if (!self->memory.is_short)
            registry_forward(&self->registry, self->intake);
        if (self->phase != RUNNING && self->worker)
            stop_worker(self);
    }
}

static bool watch_signals(struct supervisor *self, struct error *err) {
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    sigprocmask(SIG_BLOCK, &handled, NULL);
    self->signals = signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC);
    return self->signals >= 0 || error_errno(err, "watch for signals");
}

static void release_supervisor(struct supervisor *self) {
    registry_release(&self->registry);
    free(self->polls);
}

bool supervisor_run(const struct supervisor_options *options, struct error *err) {
    AUTO(release_supervisor) struct supervisor self = {.options = options, .intake = -1};
    if (!registry_open(&self.registry, options->config->container_count, err))
        return false;
    self.polls = calloc(POLL_REGISTRY + registry_poll_count(&self.registry), sizeof *self.polls);
    if (!self.polls)
        return error_no_memory(err);
    if (!watch_signals(&self, err) || !volume_prepare(options->config, self.registry.folders, err))
        return false;
    memory_guard_open(&self.memory, options->config);
    self.ready_by = clock_steady() + READY_AT_THE_LATEST;
    supervise(&self);
    close_held_files(&self);
    return true;
}
