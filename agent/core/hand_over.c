#include "agent/core/hand_over.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>

#include "agent/core/agent.h"
#include "agent/core/enroll.h"
#include "agent/unwind/memory.h"

/* We open it, since the sidecar's user may not: mkstemp's files are their owner's alone. */
void hand_over_deleted(long path_fd) {
    char path[48];
    format_number(path, "/proc/thread-self/fd/", (unsigned)path_fd, "");
    long fd = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return;
    enroll_library(agent_folder(), fd);
    system_call(SYS_close, fd);
}

/* The number may be another file's by now, which the sidecar must not hold. Only a file in memory has seals, so the
 * read cannot wait, nor take anything from a device. */
static bool is_file_of(long fd, uintptr_t header) {
    Elf64_Ehdr in_file = {0}, loaded;
    return system_call(SYS_fcntl, fd, F_GET_SEALS) >= 0 &&
           system_call(SYS_pread64, fd, &in_file, sizeof in_file, 0) == sizeof in_file &&
           memory_read(&(struct prober){0}, header, &loaded, sizeof loaded) &&
           memcmp(&in_file, &loaded, sizeof loaded) == 0;
}

void hand_over_if_in_memory(const char *path, size_t length, uintptr_t header) {
    enum { MOST_DIGITS = 8 };
    size_t start = length;
    while (start && length - start < MOST_DIGITS && path[start - 1] >= '0' && path[start - 1] <= '9')
        start--;
    if (start == length || start < strlen("/fd/") || memcmp(path + start - strlen("/fd/"), "/fd/", strlen("/fd/")) != 0)
        return;
    long fd = 0;
    for (size_t at = start; at < length; at++)
        fd = 10 * fd + (path[at] - '0');
    if (is_file_of(fd, header))
        enroll_library(agent_folder(), fd);
}
