#include "sidecar/supervisor/intake.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union rights {
    struct cmsghdr header;
    char room[CMSG_SPACE(HELLO_FD_COUNT * sizeof(int))];
};

void descriptors_close(struct descriptors *descriptors) {
    while (descriptors->count)
        close(descriptors->fds[--descriptors->count]);
}

long intake_send(int socket, const void *bytes, size_t size, const struct descriptors *descriptors, int flags) {
    union rights rights = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size}, .msg_iovlen = 1};
    if (descriptors && descriptors->count) {
        size_t length = descriptors->count * sizeof(int);
        rights.header = (struct cmsghdr){CMSG_LEN(length), SOL_SOCKET, SCM_RIGHTS};
        memcpy(rights.room + CMSG_LEN(0), descriptors->fds, length);
        message.msg_control = &rights;
        message.msg_controllen = CMSG_SPACE(length);
    }
    return sendmsg(socket, &message, flags | MSG_NOSIGNAL);
}

long intake_receive(int socket, void *bytes, size_t size, struct descriptors *descriptors, int flags) {
    union rights rights = {0};
    /* The kernel closes the descriptors that do not fit. */
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = CMSG_LEN(sizeof descriptors->fds)};
    long received = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
    descriptors->count = 0;
    if (received >= 0 && CMSG_FIRSTHDR(&message) && rights.header.cmsg_type == SCM_RIGHTS) {
        descriptors->count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(descriptors->fds, rights.room + CMSG_LEN(0), descriptors->count * sizeof(int));
    }
    return received;
}
