/* What the sidecar reads in a container's /proc: a process's stat and cgroup, and then a line of its mountinfo;
 * and a cgroup's memory.stat. */
#include <stdint.h>
#include <string.h>

#include "common/buffer.h"
#include "sidecar/profiling/coverage/memory_use.h"
#include "sidecar/profiling/proc_stat.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO(buffer_release) struct buffer text = {0};
    buffer_append(&text, data, size);
    struct proc_stat stat;
    if (proc_stat_parse(buffer_text(&text), &stat) && strnlen(stat.name, sizeof stat.name) == sizeof stat.name)
        abort();
    for (enum cgroup_hierarchy hierarchy = 0; hierarchy < CGROUP_HIERARCHY_COUNT; hierarchy++) {
        struct memory_use use;
        if (memory_use_read(size, buffer_text(&text), hierarchy, &use) &&
            use.anonymous + use.shared + use.files + use.kernel > size)
            abort();
        char path[CGROUP_PATH_BYTES];
        if (!cgroup_path_read(buffer_text(&text), hierarchy, path) || !cgroup_path_cut_to_container(path, "/"))
            continue;
        if (cgroup_path_is_within("/", path) || !cgroup_path_is_within(path, path))
            abort();
        AUTO(release_memory) char *line = strdup(strchr(text.data, '\n') + 1);
        cgroup_route_read(line, hierarchy, path, &(struct cgroup_route){0});
    }
    return 0;
}
