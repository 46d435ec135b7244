#include "sidecar/supervisor/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/buffer.h"
#include "common/clock.h"
#include "common/log.h"
#include "sidecar/supervisor/intake.h"
#include "sidecar/supervisor/volume.h"

enum { CALLERS = 8, SPARE_FDS = 512, INTAKE_BUFFER_BYTES = 12 * 1024 };
#define READY_AT_THE_LATEST (2 * SECOND)
#define KILL_AFTER (6 * SECOND)
#define KILL_AFTER_IF_PATIENT (120 * SECOND)
#define FIRST_RESTART_DELAY (100 * MILLISECOND)
#define LONGEST_RESTART_DELAY (30 * SECOND)

struct registration {
    struct intake_message message;
    struct descriptors descriptors;
};

struct caller_list {
    int fds[CALLERS]; /* connected, but yet to speak; the oldest first */
    size_t count, registered;
    bool reported_full;
};

struct supervisor {
    const struct supervisor_options *options;
    struct volume_folder *folders;
    struct caller_list *callers;
    struct pollfd *polls;
    struct registration *registrations; /* in order of arrival; the worker has the first `forwarded` */
    size_t count, capacity, forwarded, limit;
    uint64_t last_id;
    int signals, intake;

    pid_t worker;
    unsigned starts;
    int64_t started, restart_at, restart_delay, ready_by, kill_at; /* 0 is never */
    bool stopping;
};

/* ---- Registrations ---- */

/* False if the caller has not spoken yet. */
static bool hear(struct supervisor *self, size_t container, int fd) {
    struct registration heard = {{INTAKE_HELLO, container, ++self->last_id, clock_steady(), {0}}, {{0}, 0}};
    long size = intake_receive(fd, &heard.message.hello, sizeof heard.message.hello, &heard.descriptors, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return false;
    close(fd);
    if (size > 0 && array_reserve(&self->registrations, &self->capacity, self->count + 1, sizeof heard)) {
        self->registrations[self->count++] = heard;
        self->callers[container].registered++;
    } else {
        descriptors_close(&heard.descriptors);
    }
    return true;
}

static void drop_caller(struct caller_list *callers, size_t index) {
    memmove(&callers->fds[index], &callers->fds[index + 1], (--callers->count - index) * sizeof *callers->fds);
}

static bool has_room(const struct supervisor *self, size_t container) {
    return self->callers[container].registered < self->limit;
}

static void serve_container(struct supervisor *self, size_t container) {
    struct caller_list *callers = &self->callers[container];
    for (size_t i = callers->count; i-- > 0;)
        if (hear(self, container, callers->fds[i]))
            drop_caller(callers, i);
    for (int turns = 0, fd; turns < 32 && has_room(self, container); turns++) {
        if ((fd = accept4(self->folders[container].listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) < 0)
            break;
        if (hear(self, container, fd))
            continue;
        if (callers->count == CALLERS) { /* its send will fail, and it will try again */
            close(callers->fds[0]);
            drop_caller(callers, 0);
        }
        callers->fds[callers->count++] = fd;
    }
}

static bool tell_worker(const struct supervisor *self, const struct intake_message *message,
                        const struct descriptors *descriptors) {
    return self->intake >= 0 && intake_send(self->intake, message, sizeof *message, descriptors, MSG_DONTWAIT) > 0;
}

static void forward(struct supervisor *self) {
    for (; self->forwarded < self->count; self->forwarded++) {
        const struct registration *next = &self->registrations[self->forwarded];
        if (!tell_worker(self, &next->message, &next->descriptors))
            return;
    }
    for (size_t i = 0; i < self->options->config->container_count; i++)
        if (!has_room(self, i) && !self->callers[i].reported_full)
            self->callers[i].reported_full =
                tell_worker(self, &(struct intake_message){INTAKE_FULL, i, 0, 0, {0}}, NULL);
}

static void release(struct supervisor *self, uint64_t id) {
    for (size_t i = self->forwarded; i-- > 0;) {
        struct registration *gone = &self->registrations[i];
        if (gone->message.id != id)
            continue;
        descriptors_close(&gone->descriptors);
        self->callers[gone->message.container].registered--;
        memmove(gone, gone + 1, (--self->count - i) * sizeof *gone);
        self->forwarded--;
        return;
    }
}

static void close_held_files(struct supervisor *self) {
    for (size_t i = 0; i < self->count; i++)
        descriptors_close(&self->registrations[i].descriptors);
    for (size_t i = 0; i < self->options->config->container_count; i++) {
        close(self->folders[i].listener);
        close(self->folders[i].control);
        while (self->callers[i].count)
            close(self->callers[i].fds[--self->callers[i].count]);
    }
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
    struct intake_message message;
    long size;
    while ((size = recv(self->intake, &message, sizeof message, MSG_DONTWAIT)) == sizeof message) {
        if (message.kind == INTAKE_READY)
            mark_ready(self);
        else
            release(self, message.id);
    }
    if (size == 0 || (size < 0 && errno != EAGAIN))
        close(TAKE_FD(self->intake));
}

static void schedule_restart(struct supervisor *self) {
    bool ran_well = !self->restart_delay || clock_steady() - self->started > 5 * SECOND;
    self->restart_delay = ran_well ? FIRST_RESTART_DELAY : 2 * self->restart_delay;
    self->restart_delay = self->restart_delay < LONGEST_RESTART_DELAY ? self->restart_delay : LONGEST_RESTART_DELAY;
    self->restart_at = clock_steady() + self->restart_delay;
}

static void start_worker(struct supervisor *self) {
    int ends[2] = {-1, -1};
    self->started = clock_steady();
    self->restart_at = 0;
    pid_t worker = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (worker == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(ends[0]);
        close_held_files(self);
        exit(self->options->worker(self->options->context, ends[1], self->starts));
    }
    close(ends[1]);
    if (worker < 0) {
        log_error("cannot start the worker: %s", strerror(errno));
        close(ends[0]);
        schedule_restart(self);
        return;
    }
    self->worker = worker;
    self->intake = ends[0];
    self->starts++;
    self->forwarded = 0;
    for (size_t i = 0; i < self->options->config->container_count; i++) {
        self->callers[i].reported_full = false;
        tell_worker(self, &(struct intake_message){INTAKE_CONTROL, i, 0, 0, {0}},
                    &(struct descriptors){{self->folders[i].control}, 1});
    }
    /* Descriptors in flight count against the limit of our uid, which may be the app's too. */
    setsockopt(self->intake, SOL_SOCKET, SO_SNDBUF, &(int){INTAKE_BUFFER_BYTES}, sizeof(int));
}

static void reap(struct supervisor *self) {
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (child != self->worker)
            continue;
        self->worker = 0;
        if (self->intake >= 0)
            close(TAKE_FD(self->intake));
        if (self->stopping && status == 0)
            return;
        log_error("the worker %s %d; %s", WIFSIGNALED(status) ? "was killed by signal" : "exited with status",
                  WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status),
                  self->stopping ? "its last profiles may be lost" : "starting another");
        schedule_restart(self);
    }
}

static void take_signals(struct supervisor *self) {
    for (struct signalfd_siginfo info; read(self->signals, &info, sizeof info) == sizeof info;) {
        if (info.ssi_signo == SIGCHLD) {
            reap(self);
        } else if (!self->stopping) {
            /* A process that has only just called belongs in the last profile. */
            for (size_t i = 0; i < self->options->config->container_count; i++)
                serve_container(self, i);
            self->stopping = true;
            self->kill_at = clock_steady() + (getenv("POD_NAME") ? KILL_AFTER : KILL_AFTER_IF_PATIENT);
        }
    }
}

/* ---- The loop ---- */

static void wait_for_events(struct supervisor *self) {
    size_t count = 0;
    self->polls[count++] = (struct pollfd){self->signals, POLLIN, 0};
    self->polls[count++] = (struct pollfd){self->intake, POLLIN | (self->forwarded < self->count ? POLLOUT : 0), 0};
    for (size_t i = 0; i < self->options->config->container_count; i++) {
        bool listens = has_room(self, i) && !self->stopping;
        self->polls[count++] = (struct pollfd){listens ? self->folders[i].listener : -1, POLLIN, 0};
        for (size_t caller = 0; caller < CALLERS; caller++)
            self->polls[count++] = (struct pollfd){
                listens && caller < self->callers[i].count ? self->callers[i].fds[caller] : -1, POLLIN, 0};
    }
    bool has_deadline = self->restart_at || self->ready_by || self->kill_at;
    poll(self->polls, count, has_deadline ? 50 : -1);
}

static bool is_due(int64_t deadline) {
    return deadline && clock_steady() >= deadline;
}

static void supervise(struct supervisor *self) {
    start_worker(self);
    for (bool told_to_stop = false; !self->stopping || self->worker;) {
        wait_for_events(self);
        if (self->polls[1].revents & ~POLLOUT)
            listen_to_worker(self);
        for (size_t slot = 0; slot < self->options->config->container_count * (1 + CALLERS); slot++)
            if (self->polls[2 + slot].revents)
                serve_container(self, slot / (1 + CALLERS));
        if (self->polls[0].revents)
            take_signals(self);
        if (is_due(self->restart_at) && !self->stopping)
            start_worker(self);
        if (is_due(self->ready_by))
            mark_ready(self);
        forward(self);
        if (self->stopping && self->worker && !told_to_stop && (self->forwarded == self->count || self->intake < 0))
            told_to_stop = kill(self->worker, SIGTERM) == 0;
        if (is_due(self->kill_at) && self->worker)
            kill(self->worker, SIGKILL);
    }
}

/* Each process costs descriptors here and in the worker. */
static size_t processes_allowed(size_t containers) {
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    size_t usable = files.rlim_cur > 2 * SPARE_FDS ? files.rlim_cur - SPARE_FDS : files.rlim_cur / 2;
    size_t share = usable / (containers ? containers : 1) / (HELLO_FD_COUNT + 2);
    return share > MAX_PROCESSES ? MAX_PROCESSES : share ? share : 1;
}

bool supervisor_run(const struct supervisor_options *options, struct error *err) {
    size_t count = options->config->container_count;
    AUTO(release_memory) struct volume_folder *folders = calloc(count + 1, sizeof *folders);
    AUTO(release_memory) struct caller_list *callers = calloc(count + 1, sizeof *callers);
    AUTO(release_memory) struct pollfd *polls = calloc(2 + count * (1 + CALLERS), sizeof *polls);
    if (!folders || !callers || !polls)
        return error_no_memory(err);
    struct supervisor self = {.options = options, .folders = folders, .callers = callers, .polls = polls, .intake = -1};
    self.limit = processes_allowed(count);

    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    sigprocmask(SIG_BLOCK, &handled, NULL);
    if ((self.signals = signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC)) < 0)
        return error_errno(err, "watch for signals");
    if (!volume_prepare(options->config, folders, err))
        return false;
    self.ready_by = clock_steady() + READY_AT_THE_LATEST;
    supervise(&self);
    close_held_files(&self);
    free(self.registrations);
    return true;
}
