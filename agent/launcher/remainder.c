#include "agent/launcher/remainder.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

enum { AT_SYSTEM_CALL = SIGTRAP | 0x80, LARGEST_TRANSFER = 0x7ffff000 };

/* What the app asked for, as calls of one buffer each. */
struct transfer {
    long call; /* write, sendto, read, recvfrom, getrandom or sendfile */
    uint64_t fd, flags;
    struct iovec whole;       /* if there is no vector */
    uint64_t vector, buffers; /* the address of an array of struct iovec, and its length */
};

static struct remainder {
    struct remainder *next;
    pid_t thread;
    struct tracee_registers registers;
    struct transfer transfer;
    uint64_t done;
    bool is_in_call;
} * remainders;

/* ---- Which calls ---- */

static bool read_message(const struct app *app, uint64_t address, struct transfer *transfer) {
    struct msghdr message;
    if (!app_read(app, address, &message, sizeof message))
        return false;
    transfer->vector = (uint64_t)message.msg_iov;
    transfer->buffers = message.msg_iovlen;
    return transfer->call == SYS_sendto || !message.msg_controllen; /* descriptors end a read early */
}

static bool describe(const struct app *app, const struct tracee_registers *registers, struct transfer *transfer) {
    const uint64_t *words = registers->arguments;
    struct iovec buffer = {(void *)words[1], words[2]};
    switch (registers->call) {
    case SYS_write:
    case SYS_read:
        *transfer = (struct transfer){registers->call, words[0], .whole = buffer};
        return true;
    case SYS_sendto:
    case SYS_recvfrom:
        *transfer = (struct transfer){registers->call, words[0], words[3], .whole = buffer};
        return true;
    case SYS_writev:
    case SYS_readv:
        *transfer = (struct transfer){registers->call == SYS_writev ? SYS_write : SYS_read, words[0],
                                      .vector = words[1], .buffers = words[2]};
        return true;
    case SYS_sendmsg:
    case SYS_recvmsg:
        *transfer =
            (struct transfer){registers->call == SYS_sendmsg ? SYS_sendto : SYS_recvfrom, words[0], .flags = words[2]};
        return read_message(app, words[1], transfer);
    case SYS_getrandom:
        *transfer = (struct transfer){SYS_getrandom, .flags = words[2], .whole = {(void *)words[0], words[1]}};
        return true;
    case SYS_sendfile: /* the kernel moves its offset on */
        *transfer = (struct transfer){SYS_sendfile, words[0], .whole = {NULL, words[3]}};
        return true;
    default:
        return false;
    }
}

/* What is left of the first buffer that is not finished. False if there is none. */
static bool find_rest(const struct app *app, const struct transfer *transfer, uint64_t done, struct iovec *rest) {
    if (done >= LARGEST_TRANSFER)
        return false;
    *rest = transfer->whole;
    for (uint64_t i = 0; done >= rest->iov_len; i++) {
        done -= rest->iov_len;
        if (i >= transfer->buffers || i >= IOV_MAX ||
            !app_read(app, transfer->vector + i * sizeof *rest, rest, sizeof *rest))
            return false;
    }
    *rest = (struct iovec){(char *)rest->iov_base + done, rest->iov_len - done};
    return true;
}

static struct proc_path path_of_descriptor(const struct app *app, const char *folder, uint64_t fd) {
    char file[sizeof "/fdinfo/4294967295"];
    snprintf(file, sizeof file, "/%s/%u", folder, (unsigned)fd);
    return proc_path(app->pid, file);
}

/* The number after the label, in one of the files of /proc. */
static uint64_t read_field(const char *path, const char *label, int base) {
    char text[4096];
    const char *field = proc_read(path, text, sizeof text) ? strstr(text, label) : NULL;
    return field ? strtoull(field + strlen(label), NULL, base) : 0;
}

/* A datagram is short by nature, and to read on would swallow the next. */
static bool is_stream_socket(const char *path) {
    char protocol[32] = "";
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return strstr(protocol, "TCP") || strcmp(protocol, "UNIX-STREAM") == 0;
}

/* Whether only a signal or an error can leave it short. It may change the call for one that suits the file. */
static bool should_be_whole(const struct app *app, struct transfer *transfer) {
    if (transfer->call == SYS_getrandom)
        return true;
    struct proc_path path = path_of_descriptor(app, "fd", transfer->fd);
    struct stat file;
    if (stat(path.text, &file) != 0)
        return false;
    if (transfer->call == SYS_read) /* such as /dev/zero and /dev/urandom */
        return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEM_MAJOR;
    bool blocks = !(transfer->flags & MSG_DONTWAIT) &&
                  !(read_field(path_of_descriptor(app, "fdinfo", transfer->fd).text, "flags:", 8) & O_NONBLOCK);
    if (transfer->call == SYS_recvfrom)
        return blocks && transfer->flags == MSG_WAITALL && is_stream_socket(path.text);
    if (transfer->call == SYS_sendfile)
        return blocks && !S_ISFIFO(file.st_mode);
    if (S_ISSOCK(file.st_mode)) { /* a send that has moved some bytes raises no SIGPIPE, unlike a write to a pipe */
        transfer->call = SYS_sendto;
        transfer->flags |= MSG_NOSIGNAL;
    }
    return blocks && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || S_ISCHR(file.st_mode));
}

/* Such a signal ends the call without us too. A traced thread is woken even by those that it ignores. */
static bool would_end_call(const struct app *app, const struct stop *stop) {
    if (stop->is_for_job_control)
        return true;
    return stop->signal && read_field(proc_path(app->pid, "/status").text, "\nSigCgt:", 16) >> (stop->signal - 1) & 1;
}

/* ---- Making them ---- */

static void call_for(const struct remainder *remainder, struct iovec rest) {
    const struct transfer *transfer = &remainder->transfer;
    const uint64_t start = (uint64_t)rest.iov_base, *own = remainder->registers.arguments;
    const uint64_t *arguments = (uint64_t[TRACEE_ARGUMENTS]){transfer->fd, start, rest.iov_len, transfer->flags},
                   *for_random = (uint64_t[TRACEE_ARGUMENTS]){start, rest.iov_len, transfer->flags},
                   *for_file = (uint64_t[TRACEE_ARGUMENTS]){own[0], own[1], own[2], rest.iov_len};
    if (transfer->call == SYS_getrandom)
        arguments = for_random;
    else if (transfer->call == SYS_sendfile)
        arguments = for_file;
    tracee_prepare_call(remainder->thread, &remainder->registers, transfer->call, arguments);
}

static void run_to_next_stop(pid_t thread, int signal) {
    ptrace(PTRACE_SYSCALL, thread, 0, (uintptr_t)signal);
}

bool remainder_begin(const struct app *app, const struct stop *stop) {
    struct transfer transfer;
    struct iovec rest;
    long done = stop->registers.call_result;
    bool is_short = !stop->ended && done > 0 && describe(app, &stop->registers, &transfer) &&
                    find_rest(app, &transfer, (uint64_t)done, &rest);
    if (!is_short || !should_be_whole(app, &transfer) || would_end_call(app, stop))
        return false;
    struct remainder *remainder = malloc(sizeof *remainder);
    if (!remainder || ptrace(PTRACE_SETOPTIONS, stop->thread, 0, PTRACE_O_TRACESYSGOOD) != 0) {
        free(remainder);
        return false;
    }
    *remainder = (struct remainder){remainders, stop->thread, stop->registers, transfer, .done = (uint64_t)done};
    remainders = remainder;
    call_for(remainder, rest);
    run_to_next_stop(stop->thread, stop->signal);
    return true;
}

static struct remainder **find(pid_t thread) {
    struct remainder **link = &remainders;
    while (*link && (*link)->thread != thread)
        link = &(*link)->next;
    return link;
}

/* False when there is no more to do. */
static bool take_step(const struct app *app, struct remainder *remainder, const struct stop *stop) {
    if (stop->signal != AT_SYSTEM_CALL) {
        if (would_end_call(app, stop))
            return false;
        run_to_next_stop(stop->thread, stop->signal);
        return true;
    }
    remainder->is_in_call = !remainder->is_in_call;
    if (!remainder->is_in_call) {
        long moved = stop->registers.call_result;
        struct iovec rest;
        remainder->done += moved > 0 ? (uint64_t)moved : 0;
        if ((moved <= 0 && !stop->was_woken) || !find_rest(app, &remainder->transfer, remainder->done, &rest))
            return false;
        call_for(remainder, rest);
    }
    run_to_next_stop(stop->thread, 0);
    return true;
}

bool remainder_continue(const struct app *app, const struct stop *stop) {
    if (remainders && app_has_execd(app)) /* another thread may have the first one's id now */
        remainders_forget();
    struct remainder **link = find(stop->thread), *remainder = *link;
    if (!remainder)
        return false;
    if (!stop->ended && take_step(app, remainder, stop))
        return true;
    if (!stop->ended) {
        tracee_return_from_call(stop->thread, &remainder->registers, (long)remainder->done);
        ptrace(PTRACE_DETACH, stop->thread, 0, (uintptr_t)(stop->signal == AT_SYSTEM_CALL ? 0 : stop->signal));
    }
    *link = remainder->next;
    free(remainder);
    return true;
}

const struct tracee_registers *remainder_registers(pid_t thread) {
    const struct remainder *remainder = *find(thread);
    return remainder ? &remainder->registers : NULL;
}

bool remainders_are_open(void) {
    return remainders;
}

void remainders_forget(void) {
    for (struct remainder *next; remainders; remainders = next) {
        next = remainders->next;
        free(remainders);
    }
}
