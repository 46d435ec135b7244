#include "sidecar/supervisor/registry.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "common/buffer.h"
#include "common/clock.h"

enum {
    MAX_CALLERS = 8,
    POLLS_PER_CONTAINER = 1 + MAX_CALLERS, /* its listener, then its callers */
    ACCEPTS_AT_ONCE = 32,                  /* then the other containers are served */
    SPARE_FDS = 512,
    FDS_PER_PROCESS = HELLO_FD_COUNT + 2,
};

struct registration {
    struct intake_message message;
    struct descriptors descriptors;
};

/* Who stands at one container's socket, and how many have come in. */
struct door {
    int callers[MAX_CALLERS]; /* connected, but yet to speak; the oldest first */
    size_t caller_count, registered;
    bool reported_full;
};

static bool has_room(const struct registry *registry, size_t container) {
    return registry->doors[container].registered < registry->processes_allowed;
}

/* ---- Agents ---- */

/* False if the caller has not spoken yet. Otherwise `fd` is closed. */
static bool hear(struct registry *registry, size_t container, int fd) {
    struct registration heard = {
        .message = {
            .kind = INTAKE_HELLO, .container = container, .id = ++registry->last_id, .arrived = clock_steady()}};
    long size = intake_receive(fd, &heard.message.hello, sizeof heard.message.hello, &heard.descriptors, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return false;
    close(fd);
    if (size > 0 && array_reserve(&registry->registrations, &registry->capacity, registry->count + 1, sizeof heard)) {
        registry->registrations[registry->count++] = heard;
        registry->doors[container].registered++;
    } else {
        descriptors_close(&heard.descriptors);
    }
    return true;
}

static void remove_caller(struct door *door, size_t index) {
    door->caller_count--;
    memmove(&door->callers[index], &door->callers[index + 1], (door->caller_count - index) * sizeof *door->callers);
}

static void keep_waiting(struct door *door, int fd) {
    if (door->caller_count == MAX_CALLERS) { /* the oldest one's send will fail, and it will try again */
        close(door->callers[0]);
        remove_caller(door, 0);
    }
    door->callers[door->caller_count++] = fd;
}

static void serve_container(struct registry *registry, size_t container) {
    struct door *door = &registry->doors[container];
    for (size_t i = door->caller_count; i-- > 0;)
        if (hear(registry, container, door->callers[i]))
            remove_caller(door, i);
    for (int accepted = 0; accepted < ACCEPTS_AT_ONCE && has_room(registry, container); accepted++) {
        int fd = accept4(registry->folders[container].listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0)
            return;
        if (!hear(registry, container, fd))
            keep_waiting(door, fd);
    }
}

size_t registry_poll_count(const struct registry *registry) {
    return registry->container_count * POLLS_PER_CONTAINER;
}

void registry_fill_polls(const struct registry *registry, bool takes_callers, struct pollfd *polls) {
    for (size_t slot = 0; slot < registry_poll_count(registry); slot++)
        polls[slot] = (struct pollfd){.fd = -1, .events = POLLIN};
    for (size_t container = 0; takes_callers && container < registry->container_count; container++) {
        if (!has_room(registry, container))
            continue;
        const struct door *door = &registry->doors[container];
        struct pollfd *slots = &polls[container * POLLS_PER_CONTAINER];
        slots[0].fd = registry->folders[container].listener;
        for (size_t i = 0; i < door->caller_count; i++)
            slots[1 + i].fd = door->callers[i];
    }
}

void registry_serve(struct registry *registry, const struct pollfd *polls) {
    for (size_t slot = 0; slot < registry_poll_count(registry); slot++)
        if (polls[slot].revents)
            serve_container(registry, slot / POLLS_PER_CONTAINER);
}

void registry_serve_all(struct registry *registry) {
    for (size_t container = 0; container < registry->container_count; container++)
        serve_container(registry, container);
}

/* ---- The worker ---- */

static bool tell_worker(int intake, const struct intake_message *message, const struct descriptors *descriptors) {
    return intake >= 0 && intake_send(intake, message, sizeof *message, descriptors, MSG_DONTWAIT) > 0;
}

void registry_brief_worker(struct registry *registry, int intake) {
    registry->forwarded = 0;
    for (size_t i = 0; i < registry->container_count; i++) {
        registry->doors[i].reported_full = false;
        const struct descriptors control = {.fds = {registry->folders[i].control}, .count = 1};
        tell_worker(intake, &(struct intake_message){.kind = INTAKE_CONTROL, .container = i}, &control);
    }
}

bool registry_has_news(const struct registry *registry) {
    return registry->forwarded < registry->count;
}

void registry_forward(struct registry *registry, int intake) {
    for (; registry_has_news(registry); registry->forwarded++) {
        const struct registration *next = &registry->registrations[registry->forwarded];
        if (!tell_worker(intake, &next->message, &next->descriptors))
            return;
    }
    for (size_t i = 0; i < registry->container_count; i++) {
        struct door *door = &registry->doors[i];
        if (!has_room(registry, i) && !door->reported_full)
            door->reported_full =
                tell_worker(intake, &(struct intake_message){.kind = INTAKE_FULL, .container = i}, NULL);
    }
}

void registry_forget(struct registry *registry, uint64_t id) {
    for (size_t i = registry->forwarded; i-- > 0;) {
        struct registration *gone = &registry->registrations[i];
        if (gone->message.id != id)
            continue;
        descriptors_close(&gone->descriptors);
        registry->doors[gone->message.container].registered--;
        registry->count--;
        registry->forwarded--;
        memmove(gone, gone + 1, (registry->count - i) * sizeof *gone);
        return;
    }
}

/* ---- The whole ---- */

static size_t raise_descriptor_limit(void) {
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_cur;
}

/* Each process costs descriptors here and in the worker, and each container gets an equal share. */
static size_t processes_allowed(size_t descriptors, size_t containers) {
    size_t usable = descriptors > 2 * (size_t)SPARE_FDS ? descriptors - SPARE_FDS : descriptors / 2;
    size_t share = usable / MAX(containers, 1) / FDS_PER_PROCESS;
    return MAX(MIN(share, MAX_PROCESSES), 1);
}

bool registry_open(struct registry *registry, size_t container_count, struct error *err) {
    registry->container_count = container_count;
    registry->processes_allowed = processes_allowed(raise_descriptor_limit(), container_count);
    registry->folders = calloc(container_count, sizeof *registry->folders);
    registry->doors = calloc(container_count, sizeof *registry->doors);
    return (registry->folders && registry->doors) || error_no_memory(err);
}

void registry_close_files(struct registry *registry) {
    for (size_t i = 0; i < registry->count; i++)
        descriptors_close(&registry->registrations[i].descriptors);
    for (size_t i = 0; i < registry->container_count; i++) {
        struct door *door = &registry->doors[i];
        close(registry->folders[i].listener);
        close(registry->folders[i].control);
        while (door->caller_count)
            close(door->callers[--door->caller_count]);
    }
}

void registry_release(struct registry *registry) {
    free(registry->folders);
    free(registry->doors);
    free(registry->registrations);
    *registry = (struct registry){0};
}
