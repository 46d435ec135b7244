#include "agent/unwind/maps.h"

#include <fcntl.h>

#include "agent/arch/system.h"

/* Negative at the end, and after a failure. */
static int next_byte(struct maps *maps) {
    if (maps->at == maps->length) {
        maps->at = 0;
        maps->length = system_call(SYS_read, maps->fd, maps->text, maps->size);
    }
    return maps->at < maps->length ? (unsigned char)maps->text[maps->at++] : -1;
}

/* Also takes the byte after it. */
static uintptr_t next_address(struct maps *maps) {
    uintptr_t address = 0;
    for (int digit; (digit = next_byte(maps)) >= '0';)
        address = address << 4 | (uintptr_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return address;
}

bool maps_next(struct maps *maps, struct maps_line *line) {
    line->start = next_address(maps);
    line->end = next_address(maps);
    size_t details_length = 0, path_length = 0;
    for (int byte; (byte = next_byte(maps)) >= 0 && byte != '\n';) {
        if (details_length < sizeof line->details - 1)
            line->details[details_length++] = (char)byte;
        if (line->path && (path_length || byte == '/') && path_length < line->path_size) /* no detail has a slash */
            line->path[path_length++] = (char)byte;
    }
    line->details[details_length] = '\0';
    if (line->path)
        line->path[path_length < line->path_size ? path_length : 0] = '\0';
    return line->end > line->start;
}

void maps_find_path(uintptr_t start, char *path, size_t size) {
    char text[1024] = {0};
    long fd = system_call(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    struct maps maps = {.fd = fd, .text = text, .size = sizeof text};
    struct maps_line line = {.path = path, .path_size = size};
    path[0] = '\0';
    if (fd < 0)
        return;
    while (maps_next(&maps, &line) && line.start != start) /* the end has no path */
        continue;
    system_call(SYS_close, fd);
}
