/* helpers.h: what the agent must know of the launcher and its helper processes.
 *
 * Helpers know of each other by read locks on the control file, which need no right to write, and which the kernel
 * lifts however a helper ends:
 *
 *   byte   0 ... MOST_HELPERS - 1   a seat, which bounds the number of helpers in a container
 *   byte   MOST_HELPERS + PID       a claim: its holder samples that process */
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "agent/arch/system.h"

enum { MOST_HELPERS = 16 };

/* As the launcher's argv[0], this says that a path follows, and then the whole of the program's own argv. */
#define LAUNCHER_AS_FOLLOWER "podprof-follow"

/* A helper that outlives its parent falls to PID 1. It ends by this signal, which every libc keeps for itself and no
 * app's child dies of, so that an agent there can reap it unseen. */
enum { HELPER_END_SIGNAL = 33 };

/* From the agent, once the helper's parent has it. */
enum { HELPER_DISMISSAL = SIGUSR2 };

/* Whether any of these seats is held, by another than this descriptor of the control file. */
static inline bool seats_are_in_use(long control_fd, off_t first, off_t count) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = first, .l_len = count};
    return system_call(SYS_fcntl, control_fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* The helper that samples this process, unless that is the caller; or 0. */
static inline pid_t claim_holder(long control_fd, pid_t pid) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = MOST_HELPERS + pid, .l_len = 1};
    bool is_held = system_call(SYS_fcntl, control_fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    return is_held && lock.l_pid > 0 ? lock.l_pid : 0;
}
