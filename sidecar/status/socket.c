#include "sidecar/status/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/file.h"
#include "common/timer.h"

#define SOCKET_NAME "status.sock"

enum { STATUS_MAX_BYTES = 4 << 20, ASK_SECONDS = 10, ASK_AGAIN_MICROSECONDS = 50 * 1000, BACKLOG = 16 };

struct status_socket {
    int fd;
    struct event *event;
    void (*describe)(void *context, struct buffer *out);
    void *context;
};

/* By way of the folder's descriptor, since a socket's path may have only 107 bytes. */
static struct sockaddr_un address_in(int folder) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME, folder);
    return address;
}

static void on_caller(evutil_socket_t fd, short what UNUSED, void *context) {
    const struct status_socket *server = context;
    AUTO(release_fd) int caller = accept4(fd, NULL, NULL, SOCK_CLOEXEC);
    if (caller < 0)
        return;
    /* A status fits the socket's buffer unless it is huge; the timeout is for a caller that then stops reading. */
    struct timeval timeout = clock_timeval(200 * MILLISECOND);
    setsockopt(caller, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    AUTO(buffer_release) struct buffer status = {0};
    server->describe(server->context, &status);
    if (!status.failed)
        send(caller, status.data, status.length, MSG_NOSIGNAL);
}

static bool bind_and_listen(int fd, const char *volume) {
    AUTO(release_fd) int folder = open(volume, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return false;
    bool name_is_free = unlinkat(folder, SOCKET_NAME, 0) == 0 || errno == ENOENT;
    struct sockaddr_un address = address_in(folder);
    return name_is_free && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, BACKLOG) == 0;
}

/* Leaves the cause of a failure in errno. */
static bool start_serving(struct status_socket *server, struct event_base *loop, const char *volume) {
    server->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (server->fd < 0 || !bind_and_listen(server->fd, volume))
        return false;
    server->event = event_new(loop, server->fd, EV_READ | EV_PERSIST, on_caller, server);
    return server->event && event_add(server->event, NULL) == 0;
}

struct status_socket *status_socket_listen(struct event_base *loop, const char *volume,
                                           void (*describe)(void *context, struct buffer *out), void *context,
                                           struct error *err) {
    struct status_socket *server = calloc(1, sizeof *server);
    if (server && start_serving(server, loop, volume)) {
        server->describe = describe;
        server->context = context;
        return server;
    }
    error_errno(err, "listen on %s/" SOCKET_NAME, volume);
    status_socket_free(server);
    return NULL;
}

void status_socket_free(struct status_socket *server) {
    if (!server)
        return;
    timer_free(server->event);
    release_fd(&server->fd);
    free(server);
}

static bool ask_once(int folder, struct buffer *out, struct error *err) {
    AUTO(release_fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = address_in(folder);
    struct timeval timeout = clock_timeval(ASK_SECONDS * SECOND);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) != 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        return error_errno(err, "connect to " SOCKET_NAME);
    buffer_clear(out);
    if (file_read_fd(fd, STATUS_MAX_BYTES, out, err))
        return out->length || error_set(err, ECONNRESET, "it hung up without a word");
    if (err->code == EAGAIN)
        error_set(err, EAGAIN, "it has been busy for %d seconds", ASK_SECONDS);
    return false;
}

bool status_socket_ask(const char *volume, struct buffer *out, struct error *err) {
    AUTO(release_fd) int folder = open(volume, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return error_errno(err, "open %s", volume);
    for (int64_t deadline = clock_steady() + ASK_SECONDS * SECOND; !ask_once(folder, out, err);) {
        if (clock_steady() >= deadline)
            return false;
        usleep(ASK_AGAIN_MICROSECONDS);
    }
    return true;
}
