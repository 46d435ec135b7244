#include "agent/launcher/obstacles.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/arch/gvisor.h"
#include "agent/arch/tracee.h"
#include "agent/launcher/proc.h"
#include "contract/pod.h"

enum { MOST_ANCESTORS = 64, MOST_ZOMBIES = 4, CGROUPS_MAX_BYTES = 4096, CHILDREN_MAX_BYTES = 4096 };

static bool proc_is_for_this_namespace(void) {
    char id[16] = "";
    return readlink("/proc/self", id, sizeof id - 1) > 0 && strtol(id, NULL, 10) == getpid();
}

/* After unshare(CLONE_NEWPID), the helper would be the init of all the app's children. */
static bool children_stay_in_this_namespace(void) {
    static const char FOR_CHILDREN[] = "/proc/self/ns/pid_for_children";
    bool kernel_tells = faccessat(AT_FDCWD, FOR_CHILDREN, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    return !kernel_tells || proc_is_same_file("/proc/self/ns/pid", FOR_CHILDREN);
}

const char *obstacle_to_helper(void) {
    if (!TRACEE_CAN_BE_SAMPLED)
        return "the launcher samples on x86-64 only, so this static or Go program runs unprofiled; for Go, use "
               "podprof.dev/pprof-port";
    if (kernel_is_gvisor())
        return "under gVisor a program that is traced can hang, so this static or Go one runs unprofiled; for Go, use "
               "podprof.dev/pprof-port";
    if (!proc_is_for_this_namespace() || !children_stay_in_this_namespace())
        return "it has a process namespace of its own making, so the launcher leaves this static or Go program "
               "unprofiled; mount /proc there and start the program as a child, or use podprof.dev/pprof-port";
    return NULL;
}

/* In a pod that shares its processes it is the sandbox's or the node's, and those reap. */
static bool init_is_in_this_container(void) {
    char its[CGROUPS_MAX_BYTES], ours[CGROUPS_MAX_BYTES];
    proc_read("/proc/1/cgroup", its, sizeof its);
    proc_read("/proc/self/cgroup", ours, sizeof ours);
    return strcmp(its, ours) == 0;
}

/* The runtime, which starts them, is outside the namespace. */
bool is_visitor(void) {
    pid_t ancestor = getpid();
    struct proc_status status;
    for (int steps = 0; ancestor > 1 && steps < MOST_ANCESTORS && proc_read_status(ancestor, &status); steps++)
        ancestor = status.parent;
    return ancestor == 0 && init_is_in_this_container();
}

bool helpers_pile_up(void) {
    char children[CHILDREN_MAX_BYTES], *at = children;
    if (getpid() == 1 || !init_is_in_this_container())
        return false;
    proc_read("/proc/1/task/1/children", children, sizeof children);
    int zombies = 0;
    for (pid_t child; (child = (pid_t)strtol(at, &at, 10)) > 0;) {
        struct proc_status status;
        zombies += proc_read_status(child, &status) && status.is_zombie && strcmp(status.name, LAUNCHER_FILE) == 0;
    }
    return zombies >= MOST_ZOMBIES;
}
