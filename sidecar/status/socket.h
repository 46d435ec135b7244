/* socket.h: how `podprof-sidecar status` reaches the worker: a socket at the top of the volume, which no app
 * container mounts. The worker reads nothing from it. It writes its status and hangs up. */
#pragma once

#include <event2/event.h>

#include "common/buffer.h"
#include "common/error.h"

struct status_socket;

MUST_USE struct status_socket *status_socket_listen(struct event_base *loop, const char *volume,
                                                    void (*describe)(void *context, struct buffer *out), void *context,
                                                    struct error *err);
void status_socket_free(struct status_socket *server);

/* Waits a few seconds for a worker that is restarting or busy. */
MUST_USE bool status_socket_ask(const char *volume, struct buffer *out, struct error *err);
