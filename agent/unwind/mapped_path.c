#include "agent/unwind/mapped_path.h"

#include <fcntl.h>

#include "agent/arch/system.h"

/* A line of /proc/self/maps is "START-END ... /path", and nothing before the path has a slash. */
struct line {
    uintptr_t start;
    bool is_past_start;
    size_t path_length;
};

/* True at the end of the line that is wanted. */
static bool take_byte(struct line *line, char byte, uintptr_t wanted, char *path, size_t size) {
    if (byte == '\n') {
        if (line->start == wanted)
            return true;
        *line = (struct line){0};
    } else if (!line->is_past_start && byte != '-') {
        line->start = line->start * 16 + (uintptr_t)(byte <= '9' ? byte - '0' : byte - 'a' + 10);
    } else {
        line->is_past_start = true;
        if ((line->path_length || byte == '/') && line->path_length < size)
            path[line->path_length++] = byte;
    }
    return false;
}

void mapped_path_find(uintptr_t start, char *path, size_t size) {
    long fd = system_call(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    struct line line = {0};
    bool is_found = false;
    char bytes[1024] = {0};
    for (long count; fd >= 0 && !is_found && (count = system_call(SYS_read, fd, bytes, sizeof bytes)) > 0;)
        for (long i = 0; i < count && !is_found; i++)
            is_found = take_byte(&line, bytes[i], start, path, size);
    if (fd >= 0)
        system_call(SYS_close, fd);
    path[is_found && line.path_length < size ? line.path_length : 0] = '\0';
}
