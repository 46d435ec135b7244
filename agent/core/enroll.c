#include "agent/core/enroll.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "agent/arch/system.h"

static char *append(char *out, const char *text) {
    size_t length = strlen(text);
    memcpy(out, text, length + 1);
    return out + length;
}

void format_number(char *out, const char *prefix, unsigned number, const char *suffix) {
    char digits[12], *first = &digits[sizeof digits - 1];
    *first = '\0';
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    append(append(append(out, prefix), first), suffix);
}

static long open_path(const char *path, int flags) {
    return system_call(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC);
}

long control_open(const char *folder) {
    char path[FOLDER_MAX_BYTES + sizeof "/" PROTOCOL_CONTROL];
    append(append(path, folder), "/" PROTOCOL_CONTROL);
    return open_path(path, O_RDONLY | O_NONBLOCK);
}

const struct control *control_map(const char *folder) {
    long fd = control_open(folder);
    if (fd < 0)
        return NULL;
    /* Reading past the end of a mapped file would raise SIGBUS. */
    bool whole = system_call(SYS_lseek, fd, 0, SEEK_END) >= (long)sizeof(struct control);
    const struct control *control = whole ? system_map(NULL, sizeof *control, PROT_READ, MAP_SHARED, fd) : NULL;
    system_call(SYS_close, fd);
    return control;
}

static long connect_to_sidecar(const char *folder) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    append(append(address.sun_path, folder), "/" PROTOCOL_SOCKET);
    long fd = system_call(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return fd;
    long result = system_call(SYS_connect, fd, &address, sizeof address);
    if (result < 0) {
        system_call(SYS_close, fd);
        return result;
    }
    return fd;
}

/* A descriptor, or a negative errno. The seals let the sidecar map it with no fear of SIGBUS. */
static long make_sealed_file(size_t size) {
    struct rlimit limit = {0};
    long result = system_call(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    if (result < 0)
        return result;
    if (limit.rlim_cur < size)
        return -EFBIG; /* sizing the file would kill the app with SIGXFSZ */
    long fd = system_call(SYS_memfd_create, "podprof", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return fd;
    result = system_call(SYS_ftruncate, fd, size);
    if (result == 0)
        result = system_call(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
    if (result < 0) {
        system_call(SYS_close, fd);
        return result;
    }
    return fd;
}

/* Sets *segment and returns its descriptor, or returns a negative errno. */
static long make_segment(const struct enrolment *enrolment, struct segment **segment) {
    long fd = enrolment->has_no_room ? -ENOMEM : make_sealed_file(sizeof **segment);
    if (fd < 0)
        return fd;
    if (enrolment->reuse) /* after a fork, which ends all locking */
        *segment = system_map(enrolment->reuse, sizeof **segment, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd);
    else
        *segment = system_map_unlocked(sizeof **segment, MAP_SHARED, fd);
    if (!*segment) {
        system_call(SYS_close, fd);
        return -ENOMEM;
    }
    /* A core dump would otherwise fill every hole. */
    system_call(SYS_madvise, *segment, sizeof **segment, MADV_DONTDUMP);
    (*segment)->header.runtime = enrolment->runtime;
    (*segment)->header.types = enrolment->types;
    (*segment)->header.flags = enrolment->flags;
    return fd;
}

static long open_in_proc(int pid, const char *file) {
    char path[32];
    if (pid)
        format_number(path, "/proc/", (unsigned)pid, file);
    else
        append(append(path, "/proc/self"), file);
    return open_path(path, O_RDONLY);
}

static long send_hello(long connection, struct hello *hello, const long fds[HELLO_FD_COUNT]) {
    union {
        int words[CMSG_SPACE(HELLO_FD_COUNT * sizeof(int)) / sizeof(int)];
        struct cmsghdr header;
    } rights = {{0}};
    int *sent = &rights.words[CMSG_LEN(0) / sizeof(int)];
    size_t count = 0;
    for (unsigned i = 0; i < HELLO_FD_COUNT; i++) {
        if (fds[i] >= 0) {
            hello->fds |= 1U << i;
            sent[count++] = (int)fds[i];
        }
    }
    rights.header = (struct cmsghdr){CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    struct msghdr message = {.msg_iov = &(struct iovec){hello, sizeof *hello},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = CMSG_SPACE(count * sizeof(int))};
    return system_call(SYS_sendmsg, connection, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void enroll_library(const char *folder, long fd) {
    long connection = connect_to_sidecar(folder), fds[HELLO_FD_COUNT];
    if (connection < 0)
        return;
    for (unsigned i = 0; i < HELLO_FD_COUNT; i++)
        fds[i] = i == HELLO_PROGRAM ? fd : -1;
    send_hello(connection, &(struct hello){.magic = PROTOCOL_LIBRARY_MAGIC}, fds);
    system_call(SYS_close, connection);
}

int enroll(const struct enrolment *enrolment, struct segment **segment) {
    long connection = connect_to_sidecar(enrolment->folder);
    if (connection < 0)
        return (int)-connection;

    struct segment *made = NULL;
    struct hello hello = {.magic = PROTOCOL_MAGIC, .pid = enrolment->pid ? enrolment->pid : system_call(SYS_getpid)};
    if (enrolment->name)
        memcpy(hello.command, enrolment->name, MIN(strlen(enrolment->name), sizeof hello.command - 1));
    else
        system_call(SYS_prctl, PR_GET_NAME, hello.command);
    long fds[HELLO_FD_COUNT];
    fds[HELLO_SEGMENT] = make_segment(enrolment, &made);
    if (made)
        memcpy(made->header.name, hello.command, sizeof hello.command);
    fds[HELLO_PIDFD] = system_call(SYS_pidfd_open, hello.pid, 0);
    fds[HELLO_ROOT] = open_path("/", O_PATH | O_DIRECTORY);
    fds[HELLO_PROGRAM] = open_in_proc(enrolment->pid, "/exe");
    fds[HELLO_MAPS] = open_in_proc(enrolment->pid, "/maps");
    fds[HELLO_STAT] = open_in_proc(enrolment->pid, "/stat");
    hello.segment_errno = made ? 0 : (int)-fds[HELLO_SEGMENT];
    long sent = send_hello(connection, &hello, fds);
    for (unsigned i = 0; i < HELLO_FD_COUNT; i++)
        if (fds[i] >= 0)
            system_call(SYS_close, fds[i]);
    system_call(SYS_close, connection);

    if (sent < 0) {
        if (made && !enrolment->reuse)
            system_call(SYS_munmap, made, sizeof *made);
        return EAGAIN;
    }
    if (made)
        *segment = made;
    return hello.segment_errno;
}
