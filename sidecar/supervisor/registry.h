/* registry.h: the processes whose agents have called. It listens on each container's socket, and keeps each hello and
 * its descriptors unread until the worker says that the process has gone, so that a new worker can be given them all.
 *
 * `intake` is the socket to the worker, or -1 while there is none. Nothing here blocks. */
#pragma once

#include <poll.h>

#include "sidecar/supervisor/intake.h"
#include "sidecar/supervisor/volume.h"

struct registry {
    struct volume_folder *folders; /* one for each container; the caller fills them, and the registry then owns them */
    /* private */
    struct door *doors; /* likewise one for each */
    size_t container_count, processes_allowed;
    struct registration *registrations; /* in order of arrival; the worker has the first `forwarded` */
    size_t count, capacity, forwarded;
    uint64_t last_id;
};

/* Start from {0}, and release it whatever the outcome. Also raises this process's limit on descriptors. */
MUST_USE bool registry_open(struct registry *registry, size_t container_count, struct error *err);
/* Closes every descriptor that it holds, once `folders` has been filled. */
void registry_close_files(struct registry *registry);
void registry_release(struct registry *registry);

/* ---- Agents ---- */

size_t registry_poll_count(const struct registry *registry);
void registry_fill_polls(const struct registry *registry, bool takes_callers, struct pollfd *polls);
/* Hears the containers for which `polls` shows callers. */
void registry_serve(struct registry *registry, const struct pollfd *polls);
void registry_serve_all(struct registry *registry);

/* ---- The worker ---- */

/* Gives a new worker the control files. Every registration is then news again. */
void registry_brief_worker(struct registry *registry, int intake);
bool registry_has_news(const struct registry *registry);
/* Sends as much of the news as the socket takes. */
void registry_forward(struct registry *registry, int intake);
void registry_forget(struct registry *registry, uint64_t id);
