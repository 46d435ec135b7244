#include "agent/core/hand_over.h"

#include <fcntl.h>
#include <string.h>

#include "agent/core/agent.h"
#include "agent/core/enroll.h"

void hand_over_file(int folder_fd, const char *path) {
    long fd = system_call(SYS_openat, folder_fd, path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return;
    enroll_library(agent_folder(), fd);
    system_call(SYS_close, fd);
}

void hand_over_if_in_memory(const char *path, size_t length) {
    enum { MOST_DIGITS = 8 };
    size_t start = length;
    while (start && length - start < MOST_DIGITS && path[start - 1] >= '0' && path[start - 1] <= '9')
        start--;
    if (start == length || start < strlen("/fd/") || memcmp(path + start - strlen("/fd/"), "/fd/", strlen("/fd/")) != 0)
        return;
    long fd = 0;
    for (size_t at = start; at < length; at++)
        fd = 10 * fd + (path[at] - '0');
    /* The number may be a pipe's or a socket's by now, whose end the sidecar must not hold. Those have no seals. */
    if (system_call(SYS_fcntl, fd, F_GET_SEALS) >= 0)
        enroll_library(agent_folder(), fd);
}
