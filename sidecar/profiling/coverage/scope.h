/* scope.h: a way to see which processes are one container's, and how much CPU time and memory they use together. It
 * goes through the container's own /proc and /sys/fs/cgroup, whose files the app may have replaced: so no link is
 * followed, nothing blocks, and each read has a limit. It holds three descriptors, and not the container's root. */
#pragma once

#include <stdint.h>

#include "sidecar/profiling/coverage/memory_use.h"
#include "sidecar/profiling/proc_stat.h"

enum scope_kind {
    SCOPE_CLOSED,
    SCOPE_OWN_PIDS,    /* its /proc shows only the container, and any that debugs it */
    SCOPE_SHARED_PIDS, /* its /proc shows the pod or the node */
    SCOPE_RUN,         /* the descendants of `podprof run` */
};

/* Start from {0}. */
struct scope {
    enum scope_kind kind;
    int proc_fd, usage_fd, memory_fd; /* the last two, a file and a folder, may be -1 */
    enum cgroup_hierarchy hierarchy, memory_hierarchy;
    uint64_t oom_kills;
    char cgroup[CGROUP_PATH_BYTES]; /* "" if the container has none of its own */
    uint32_t run_pid, supervisor_pid;
    uint64_t supervisor_start;
};

/* These leave it closed where nothing can be measured. `pid` is that of the process whose root this is. */
void scope_open_container(struct scope *scope, int root_fd, uint32_t pid);
void scope_open_run(struct scope *scope, uint32_t run_pid);
void scope_close(struct scope *scope);
/* False once the container has ended. */
bool scope_is_alive(const struct scope *scope);

/* The seconds of CPU that the container's cgroup has counted. */
bool scope_read_usage(const struct scope *scope, double *seconds);
bool scope_read_memory(const struct scope *scope, struct memory_use *use);
/* Since it was opened, or last said so. */
bool scope_has_new_oom_kill(struct scope *scope);
bool scope_read_stat(const struct scope *scope, uint32_t pid, struct proc_stat *stat);
/* The pid that a process has in its own namespace; 0 if that cannot be read. */
uint32_t scope_pid_inside(const struct scope *scope, uint32_t pid);
/* Whether a process that its /proc lists is the container's. */
bool scope_holds(const struct scope *scope, uint32_t pid);
