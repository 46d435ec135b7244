#include "agent/launcher/apart.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/exec/helpers.h"
#include "agent/launcher/proc.h"
#include "contract/pod.h"

enum { SHORTEST_SLICE_NS = 100000 };

static pid_t parent;
static volatile sig_atomic_t is_dismissed;
static _Atomic uint32_t *word_of_death;

/* Past libc, which keeps the signal for itself. To end lets go of any stopped thread. */
void apart_leave(void) {
    if (word_of_death)
        *word_of_death = 0;
    const uint64_t default_action[4] = {0}, mask = UINT64_C(1) << (HELPER_END_SIGNAL - 1);
    system_call(SYS_rt_sigaction, HELPER_END_SIGNAL, default_action, NULL, sizeof mask);
    system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &mask, NULL, sizeof mask);
    kill(getpid(), HELPER_END_SIGNAL);
    _exit(0);
}

void apart_leave_if_orphaned(void) {
    if (parent && getppid() != parent)
        apart_leave();
}

/* The signal also comes when only one of the app's threads has ended. */
static void on_waking_signal(int number) {
    is_dismissed |= number == HELPER_DISMISSAL;
    apart_leave_if_orphaned();
}

void apart_end_with(pid_t new_parent) {
    parent = new_parent;
    sigaction(APART_WAKING_SIGNAL, &(struct sigaction){.sa_handler = on_waking_signal}, NULL);
    sigaction(HELPER_DISMISSAL, &(struct sigaction){.sa_handler = on_waking_signal}, NULL);
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, HELPER_DISMISSAL);
    sigaddset(&mask, APART_WAKING_SIGNAL);
    sigprocmask(SIG_UNBLOCK, &mask, NULL);
    prctl(PR_SET_PDEATHSIG, parent ? APART_WAKING_SIGNAL : 0);
    apart_leave_if_orphaned();
}

bool apart_dismissal_is_waiting(void) {
    return is_dismissed;
}

bool apart_was_dismissed(void) {
    bool was_dismissed = is_dismissed;
    is_dismissed = false;
    return was_dismissed;
}

/* The app's pipes must end, and its locks and ports be free, as soon as it closes them. */
static void close_inherited(int keep, int keep_too) {
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && fd != keep && fd != keep_too && fd != dirfd(folder))
            close(fd);
    }
    if (!folder)
        apart_leave();
    closedir(folder);
}

/* With a short slice, Linux 6.12 and later run the helper as soon as it wakes, so a stopped thread waits less. */
static void ask_for_prompt_wake_ups(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {.size = sizeof attributes, .nice = getpriority(PRIO_PROCESS, 0), .runtime = SHORTEST_SLICE_NS};
    system_call(SYS_sched_setattr, 0, &attributes, 0);
}

/* Or `pgrep -f` would find the app twice. */
static void take_own_title(void) {
    struct proc_status self;
    if (!proc_read_status(getpid(), &self) || self.arguments_end <= self.arguments_start)
        return;
    size_t size = self.arguments_end - self.arguments_start;
    snprintf(memset((char *)self.arguments_start, 0, size), size, LAUNCHER_FILE);
}

void apart_begin(int keep, int keep_too) {
    take_own_title();
    setsid(); /* signals for the app's group or terminal are not for the helper */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL); /* if ignored, stops would not be told */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    close_inherited(keep, keep_too);
    if (chdir("/") != 0)
        apart_leave();
    ask_for_prompt_wake_ups();
}

bool apart_take_user_of(pid_t pid) {
    uid_t user;
    gid_t group;
    if (geteuid() != 0 || !proc_read_owner(pid, &user, &group) || user == 0)
        return false;
    if (system_call(SYS_setgroups, 0, NULL) != 0 || system_call(SYS_setresgid, group, group, group) != 0 ||
        system_call(SYS_setresuid, user, user, user) != 0)
        return false;
    apart_end_with(parent); /* the change has cleared the signal */
    return true;
}

void apart_leave_word_in(struct segment *segment) {
    static struct robust_list_head head;
    static struct robust_list entry;
    word_of_death = segment ? &segment->header.tracer : NULL;
    if (!segment)
        return;
    entry.next = &head.list;
    head = (struct robust_list_head){.list = {&entry},
                                     .futex_offset = (long)((uintptr_t)word_of_death - (uintptr_t)&entry)};
    *word_of_death = (uint32_t)system_call(SYS_gettid);
    system_call(SYS_set_robust_list, &head, sizeof head);
}
