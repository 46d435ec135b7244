#include "sidecar/cgroup.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "common/cleanup.h"

enum { STAT_MAX_BYTES = 8192 };

/* Empty if it cannot be read. */
static const char *read_text(int fd, char *text, size_t size) {
    ssize_t length = pread(fd, text, size - 1, 0);
    text[MAX(length, 0)] = '\0';
    return text;
}

static int open_own_folder(void) {
    static const char v2_line[] = "0::";
    char text[PATH_MAX], path[PATH_MAX];
    AUTO(release_fd) int fd = open("/proc/self/cgroup", O_RDONLY | O_CLOEXEC);
    const char *line = strstr(read_text(fd, text, sizeof text), v2_line);
    if (!line)
        return -1;
    line += strlen(v2_line);
    snprintf(path, sizeof path, "/sys/fs/cgroup%.*s", (int)strcspn(line, "\n"), line);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

bool cgroup_open(struct cgroup *cgroup) {
    AUTO(release_fd) int folder = open_own_folder();
    *cgroup = (struct cgroup){-1, -1};
    if (folder < 0)
        return false;
    cgroup->max = openat(folder, "memory.max", O_RDONLY | O_CLOEXEC);
    cgroup->stat = openat(folder, "memory.stat", O_RDONLY | O_CLOEXEC);
    return cgroup->max >= 0 && cgroup->stat >= 0;
}

void cgroup_close(struct cgroup *cgroup) {
    release_fd(&cgroup->max);
    release_fd(&cgroup->stat);
    *cgroup = (struct cgroup){-1, -1};
}

size_t cgroup_limit(const struct cgroup *cgroup) {
    char text[32];
    return strtoull(read_text(cgroup->max, text, sizeof text), NULL, 10); /* "max" reads as 0 */
}

static size_t stat_value(const char *lines, const char *line_start) {
    const char *line = strstr(lines, line_start);
    return line ? strtoull(line + strlen(line_start), NULL, 10) : 0;
}

/* The counts can lag behind memory.current. Taking the caches from that would make a file just read look pinned. */
struct cgroup_use cgroup_use(const struct cgroup *cgroup) {
    static const char *const kernel_lines[] = {"\nkernel_stack ", "\npagetables ", "\npercpu ",
                                               "\nsock ",         "\nvmalloc ",    "\nslab_unreclaimable "};
    char lines[STAT_MAX_BYTES] = "\n";
    read_text(cgroup->stat, lines + 1, sizeof lines - 1);
    struct cgroup_use use = {.allocated = stat_value(lines, "\nanon "), .tmpfs = stat_value(lines, "\nshmem ")};
    for (size_t i = 0; i < COUNT_OF(kernel_lines); i++)
        use.kernel += stat_value(lines, kernel_lines[i]);
    return use;
}
