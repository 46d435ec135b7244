#include "sidecar/idle_intake.h"

#include <sys/socket.h>

#include "common/log.h"
#include "sidecar/supervisor/intake.h"
#include "sidecar/supervisor/volume.h"

static void tell_supervisor(int intake_fd, enum intake_kind kind, uint64_t id) {
    const struct intake_message message = {.kind = kind, .id = id};
    intake_send(intake_fd, &message, sizeof message, NULL, 0);
}

static void on_intake(evutil_socket_t fd, short what UNUSED, void *own_event) {
    struct intake_message message;
    AUTO(descriptors_close) struct descriptors descriptors = {0};
    long size = intake_receive(fd, &message, sizeof message, &descriptors, MSG_DONTWAIT);
    if (size == 0)
        event_del(own_event);
    if (size == sizeof message && message.kind == INTAKE_HELLO)
        tell_supervisor(fd, INTAKE_RELEASE, message.id);
}

struct event *idle_intake_start(struct event_base *loop, const struct sidecar_config *config, int intake_fd) {
    for (size_t i = 0; i < config->container_count; i++) {
        struct error err;
        if (!volume_switch_off(config, i, &err))
            log_warning("The agent of container %s stays on: %s.", config->containers[i].name, err.text);
    }
    tell_supervisor(intake_fd, INTAKE_READY, 0);
    struct event *event = event_new(loop, intake_fd, EV_READ | EV_PERSIST, on_intake, event_self_cbarg());
    if (event)
        event_add(event, NULL);
    return event;
}
