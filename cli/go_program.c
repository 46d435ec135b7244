#include "cli/go_program.h"

#include <fcntl.h>

#include "common/binary/go_binary.h"
#include "common/cleanup.h"

static bool read_file(void *fd, uint64_t offset, void *out, size_t size) {
    return pread(*(int *)fd, out, size, (off_t)offset) == (ssize_t)size;
}

bool go_is_program(const char *path) {
    AUTO(release_fd) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && go_binary_is_file(&(struct binary_source){read_file, &fd});
}
