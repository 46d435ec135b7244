#include "sidecar/profiling/coverage/scope.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

#include "common/cleanup.h"
#include "contract/gvisor.h"

enum {
    CGROUP_FILE_MAX_BYTES = 8192,
    STATUS_MAX_BYTES = 4096,
    MAX_MOUNTS = 4096,
    MOUNT_LINE_MAX_BYTES = 2048,
    MAX_UNKNOWN_LEVELS = 8,
    MAX_FOLDERS_SEARCHED = 4096,
    MAX_ANCESTORS = 64,
    FIRST_PID = 1,
};

/* ---- Files ---- */

static int open_file(int folder, const char *name) {
    return openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static int open_folder(int parent, const char *name) {
    return openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int open_folders(int top, const char *path) {
    char names[CGROUP_PATH_BYTES], *rest = names;
    snprintf(names, sizeof names, "%s", path);
    int folder = open_folder(top, ".");
    for (const char *name; folder >= 0 && (name = strsep(&rest, "/"));) {
        if (!*name)
            continue;
        AUTO(release_fd) int parent = folder;
        folder = strcmp(name, "..") == 0 ? -1 : open_folder(parent, name);
    }
    return folder;
}

static int open_of_process(int proc_fd, uint32_t pid, const char *name) {
    char path[32];
    snprintf(path, sizeof path, "%" PRIu32 "/%s", pid, name);
    return open_file(proc_fd, path);
}

static bool is_on(int fd, long filesystem) {
    struct statfs about;
    return fstatfs(fd, &about) == 0 && about.f_type == filesystem;
}

static bool read_text(int fd, char *text, size_t size) {
    ssize_t length = pread(fd, text, size - 1, 0);
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

static bool read_cgroup_path(int fd, enum cgroup_hierarchy hierarchy, char path[CGROUP_PATH_BYTES]) {
    char text[CGROUP_FILE_MAX_BYTES];
    return read_text(fd, text, sizeof text) && cgroup_path_read(text, hierarchy, path);
}

/* ---- Finding the container's cgroup ---- */

/* A later mount hides an earlier one. */
static bool find_route(int proc_fd, uint32_t pid, enum cgroup_hierarchy hierarchy, const char *cgroup,
                       struct cgroup_route *route) {
    AUTO(release_fd) int fd = open_of_process(proc_fd, pid, "mountinfo");
    AUTO(release_file) FILE *mounts = fd >= 0 && is_on(fd, PROC_SUPER_MAGIC) ? fdopen(fd, "r") : NULL;
    if (!mounts)
        return false;
    (void)TAKE_FD(fd);
    bool is_found = false;
    char line[MOUNT_LINE_MAX_BYTES];
    for (int count = 0; count < MAX_MOUNTS && fgets(line, sizeof line, mounts); count++)
        is_found |= cgroup_route_read(line, hierarchy, cgroup, route);
    return is_found;
}

/* `rest` has the container's id in it, so the first that is found is the one. */
static int search(int folder, unsigned levels, const char *rest, int *budget) { /* NOLINT(misc-no-recursion) */
    if (!levels)
        return open_folders(folder, rest);
    int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC), found = -1;
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        release_fd(&fd);
        return -1;
    }
    for (const struct dirent *entry; found < 0 && *budget > 0 && (entry = readdir(listing));) {
        if (entry->d_type != DT_DIR || entry->d_name[0] == '.')
            continue;
        --*budget;
        AUTO(release_fd) int child = open_folder(fd, entry->d_name);
        found = search(child, levels - 1, rest, budget);
    }
    closedir(listing);
    return found;
}

static long filesystem_of(enum cgroup_hierarchy hierarchy) {
    return hierarchy == CGROUP_V2 ? CGROUP2_SUPER_MAGIC : CGROUP_SUPER_MAGIC;
}

static int open_cgroup_file(int folder, enum cgroup_hierarchy hierarchy, const char *name) {
    AUTO(release_fd) int fd = open_file(folder, name);
    return is_on(fd, filesystem_of(hierarchy)) ? TAKE_FD(fd) : -1;
}

/* False if the container has no cgroup of its own in that hierarchy. */
static bool find_path(int proc_fd, uint32_t pid, enum cgroup_hierarchy hierarchy, char path[CGROUP_PATH_BYTES]) {
    AUTO(release_fd) int own = open_file(AT_FDCWD, "/proc/self/cgroup");
    AUTO(release_fd) int apps = open_of_process(proc_fd, pid, "cgroup");
    char own_path[CGROUP_PATH_BYTES];
    return read_cgroup_path(own, hierarchy, own_path) && read_cgroup_path(apps, hierarchy, path) &&
           cgroup_path_cut_to_container(path, own_path);
}

static int open_cgroup(int proc_fd, int root_fd, uint32_t pid, enum cgroup_hierarchy hierarchy, const char *path) {
    struct cgroup_route route;
    if (!find_route(proc_fd, pid, hierarchy, path, &route) || route.unknown_levels > MAX_UNKNOWN_LEVELS)
        return -1;
    AUTO(release_fd) int mount = open_folders(root_fd, route.mount_point);
    if (!is_on(mount, filesystem_of(hierarchy)))
        return -1;
    return search(mount, route.unknown_levels, route.rest, &(int){MAX_FOLDERS_SEARCHED});
}

static void find_cpu_cgroup(struct scope *scope, int root_fd, uint32_t pid, enum cgroup_hierarchy hierarchy) {
    char path[CGROUP_PATH_BYTES];
    if (scope->usage_fd >= 0 || !find_path(scope->proc_fd, pid, hierarchy, path))
        return;
    scope->hierarchy = hierarchy;
    memcpy(scope->cgroup, path, sizeof path);
    AUTO(release_fd) int folder = open_cgroup(scope->proc_fd, root_fd, pid, hierarchy, path);
    scope->usage_fd = open_cgroup_file(folder, hierarchy, hierarchy == CGROUP_V2 ? "cpu.stat" : "cpuacct.usage");
}

static void find_memory_cgroup(struct scope *scope, int root_fd, uint32_t pid, enum cgroup_hierarchy hierarchy) {
    char path[CGROUP_PATH_BYTES];
    if (scope->memory_fd >= 0 || !find_path(scope->proc_fd, pid, hierarchy, path))
        return;
    scope->memory_hierarchy = hierarchy;
    scope->memory_fd = open_cgroup(scope->proc_fd, root_fd, pid, hierarchy, path);
    scope_has_new_oom_kill(scope); /* an earlier one is none of these processes' */
}

static void find_cgroups(struct scope *scope, int root_fd, uint32_t pid) {
    find_cpu_cgroup(scope, root_fd, pid, CGROUP_V1_CPU);
    find_cpu_cgroup(scope, root_fd, pid, CGROUP_V2);
    find_memory_cgroup(scope, root_fd, pid, CGROUP_V1_MEMORY);
    find_memory_cgroup(scope, root_fd, pid, CGROUP_V2);
}

/* ---- Opening ---- */

/* gVisor's CPU times are estimates, and no profile could be held against them. */
static bool open_proc(struct scope *scope, int root_fd, const char *path) {
    struct utsname kernel;
    AUTO(release_fd) int proc_fd = open_folder(root_fd, path);
    if (!is_on(proc_fd, PROC_SUPER_MAGIC) || uname(&kernel) != 0 || strcmp(kernel.version, GVISOR_KERNEL_VERSION) == 0)
        return false;
    *scope = (struct scope){.proc_fd = TAKE_FD(proc_fd), .usage_fd = -1, .memory_fd = -1};
    return true;
}

/* 0 if that /proc is of a namespace that the sidecar is not in. */
static long own_pid_in(int proc_fd) {
    char target[16] = "";
    return readlinkat(proc_fd, "self", target, sizeof target - 1) > 0 ? strtol(target, NULL, 10) : 0;
}

void scope_open_container(struct scope *scope, int root_fd, uint32_t pid) {
    if (!open_proc(scope, root_fd, "proc"))
        return;
    scope->kind = own_pid_in(scope->proc_fd) ? SCOPE_SHARED_PIDS : SCOPE_OWN_PIDS;
    find_cgroups(scope, root_fd, scope->kind == SCOPE_OWN_PIDS ? FIRST_PID : pid);
    if (!scope_is_alive(scope))
        scope_close(scope);
}

void scope_open_run(struct scope *scope, uint32_t run_pid) {
    if (!open_proc(scope, AT_FDCWD, "/proc"))
        return;
    scope->kind = SCOPE_RUN;
    scope->run_pid = run_pid;
    scope->supervisor_pid = (uint32_t)getppid();
    struct proc_stat supervisor;
    if (own_pid_in(scope->proc_fd) == getpid() && scope_read_stat(scope, scope->supervisor_pid, &supervisor))
        scope->supervisor_start = supervisor.start_ticks;
    else
        scope_close(scope);
}

void scope_close(struct scope *scope) {
    if (scope->kind != SCOPE_CLOSED) {
        release_fd(&scope->proc_fd);
        release_fd(&scope->usage_fd);
        release_fd(&scope->memory_fd);
    }
    *scope = (struct scope){0};
}

/* ---- Reading ---- */

bool scope_is_alive(const struct scope *scope) {
    struct proc_stat first;
    if (scope->kind == SCOPE_OWN_PIDS)
        return scope_read_stat(scope, FIRST_PID, &first) && !proc_stat_has_ended(&first);
    return scope->kind == SCOPE_RUN || scope_read_usage(scope, &(double){0}); /* a cgroup goes with its container */
}

bool scope_read_usage(const struct scope *scope, double *seconds) {
    const char *key = scope->hierarchy == CGROUP_V2 ? "usage_usec " : "";
    char text[64];
    if (scope->kind == SCOPE_CLOSED || !read_text(scope->usage_fd, text, sizeof text) ||
        strncmp(text, key, strlen(key)) != 0)
        return false;
    *seconds = (double)strtoull(text + strlen(key), NULL, 10) / (scope->hierarchy == CGROUP_V2 ? 1e6 : 1e9);
    return true;
}

static bool read_memory_file(const struct scope *scope, const char *name_in_v1, const char *name_in_v2,
                             char text[CGROUP_FILE_MAX_BYTES]) {
    if (scope->kind == SCOPE_CLOSED || scope->memory_fd < 0)
        return false;
    enum cgroup_hierarchy hierarchy = scope->memory_hierarchy;
    AUTO(release_fd)
    int fd = open_cgroup_file(scope->memory_fd, hierarchy, hierarchy == CGROUP_V2 ? name_in_v2 : name_in_v1);
    return read_text(fd, text, CGROUP_FILE_MAX_BYTES);
}

bool scope_read_memory(const struct scope *scope, struct memory_use *use) {
    char usage[CGROUP_FILE_MAX_BYTES], stat[CGROUP_FILE_MAX_BYTES];
    return read_memory_file(scope, "memory.usage_in_bytes", "memory.current", usage) &&
           read_memory_file(scope, "memory.stat", "memory.stat", stat) &&
           memory_use_read(strtoull(usage, NULL, 10), stat, scope->memory_hierarchy, use);
}

bool scope_has_new_oom_kill(struct scope *scope) {
    char text[CGROUP_FILE_MAX_BYTES];
    uint64_t before = scope->oom_kills;
    return read_memory_file(scope, "memory.oom_control", "memory.events", text) &&
           cgroup_count_read(text, "oom_kill", &scope->oom_kills) && scope->oom_kills > before;
}

bool scope_read_stat(const struct scope *scope, uint32_t pid, struct proc_stat *stat) {
    char text[PROC_STAT_MAX_BYTES];
    AUTO(release_fd) int fd = scope->kind == SCOPE_CLOSED ? -1 : open_of_process(scope->proc_fd, pid, "stat");
    return read_text(fd, text, sizeof text) && proc_stat_parse(text, stat);
}

uint32_t scope_pid_inside(const struct scope *scope, uint32_t pid) {
    char text[STATUS_MAX_BYTES];
    AUTO(release_fd) int fd = scope->kind == SCOPE_CLOSED ? -1 : open_of_process(scope->proc_fd, pid, "status");
    char *line = read_text(fd, text, sizeof text) ? strstr(text, "\nNSpid:\t") : NULL;
    if (!line)
        return 0;
    *strchrnul(line + 1, '\n') = '\0';
    return (uint32_t)strtoul(strrchr(line, '\t'), NULL, 10);
}

/* `podprof run` may have older children, from the shell that became it. */
static bool descends_from_command(const struct scope *scope, uint32_t pid) {
    struct proc_stat stat;
    for (int depth = 0; depth < MAX_ANCESTORS; depth++, pid = stat.parent) {
        if (pid == scope->supervisor_pid || !scope_read_stat(scope, pid, &stat) ||
            stat.start_ticks < scope->supervisor_start)
            return false;
        if (stat.parent == scope->run_pid)
            return true;
    }
    return false;
}

bool scope_holds(const struct scope *scope, uint32_t pid) {
    if (scope->kind == SCOPE_RUN)
        return descends_from_command(scope, pid);
    if (!*scope->cgroup)
        return scope->kind == SCOPE_OWN_PIDS;
    char path[CGROUP_PATH_BYTES];
    AUTO(release_fd) int fd = open_of_process(scope->proc_fd, pid, "cgroup");
    return read_cgroup_path(fd, scope->hierarchy, path) && cgroup_path_is_within(path, scope->cgroup);
}
