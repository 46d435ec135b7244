/* intake.h: the messages between the supervisor and its worker. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "contract/protocol.h"

enum { MAX_PROCESSES = 512 }; /* of one container; more wait their turn */

enum intake_kind {
    INTAKE_CONTROL, /* to the worker, first, for each container: its control file */
    INTAKE_HELLO,   /* to the worker: what a process sent, unread */
    INTAKE_FULL,    /* to the worker: the container has as many processes as it may */
    INTAKE_READY,   /* to the supervisor: the control files are set, so apps may start */
    INTAKE_RELEASE, /* to the supervisor: this process has gone */
};

struct intake_message {
    uint32_t kind, container;
    uint64_t id;
    int64_t arrived; /* by the steady clock */
    struct hello hello;
};

struct descriptors {
    int fds[HELLO_FD_COUNT];
    size_t count;
};

void descriptors_close(struct descriptors *descriptors);
/* As send and recv, on a SOCK_SEQPACKET socket. `descriptors` may be NULL for a send. */
long intake_send(int socket, const void *bytes, size_t size, const struct descriptors *descriptors, int flags);
long intake_receive(int socket, void *bytes, size_t size, struct descriptors *descriptors, int flags);
