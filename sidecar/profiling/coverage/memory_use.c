#include "sidecar/profiling/coverage/memory_use.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

bool cgroup_count_read(const char *text, const char *key, uint64_t *count) {
    size_t length = strlen(key);
    for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        if (strncmp(line, key, length) == 0 && line[length] == ' ') {
            *count = strtoull(line + length, NULL, 10);
            return true;
        }
    }
    return false;
}

/* Returns how much of that there was. */
static uint64_t take(uint64_t *from, uint64_t wanted) {
    uint64_t taken = MIN(*from, wanted);
    *from -= taken;
    return taken;
}

bool memory_use_read(uint64_t usage, const char *stat, enum cgroup_hierarchy hierarchy, struct memory_use *use) {
    bool is_v2 = hierarchy == CGROUP_V2;
    uint64_t idle_files, files, anonymous, shared = 0;
    if (!cgroup_count_read(stat, is_v2 ? "inactive_file" : "total_inactive_file", &idle_files) ||
        !cgroup_count_read(stat, is_v2 ? "active_file" : "total_active_file", &files) ||
        !cgroup_count_read(stat, is_v2 ? "anon" : "total_rss", &anonymous))
        return false;
    cgroup_count_read(stat, is_v2 ? "shmem" : "total_shmem", &shared);
    take(&usage, idle_files);
    use->anonymous = take(&usage, anonymous);
    use->shared = take(&usage, shared);
    use->files = take(&usage, files);
    use->kernel = usage;
    return true;
}

struct memory_use memory_use_beyond(struct memory_use use, uint64_t explained) {
    explained -= take(&use.anonymous, explained);
    take(&use.shared, explained);
    return use;
}
