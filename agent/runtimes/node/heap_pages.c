#include "agent/runtimes/node/heap_pages.h"

#include <fcntl.h>
#include <string.h>

#include "agent/core/agent.h"
#include "agent/core/room.h"
#include "agent/unwind/maps.h"

/* V8 aligns its pages, and may cut one short. A longer odd one holds a single large object. Our own memory has copies
 * of what we have read. */
static void add_mapping(struct v8_pages *pages, const struct maps_line *line) {
    static const char anonymous[] = "rw-p 00000000 00:00 0 ";
    uintptr_t start = line->start, end = line->end;
    if (strncmp(line->details, anonymous, strlen(anonymous)) != 0 || start % V8_PAGE_BYTES ||
        (end - start > V8_PAGE_BYTES && end % V8_PAGE_BYTES))
        return;
    for (; start < end && pages->count <= V8_MAX_PAGES; start += V8_PAGE_BYTES) {
        if (room_after(start).start < start + V8_PAGE_BYTES && room_after(start).start < end)
            continue;
        if (pages->count < V8_MAX_PAGES)
            pages->starts[pages->count] = start;
        pages->count++;
    }
}

bool v8_pages_list(struct v8_pages *pages) {
    long fd = system_call(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char text[4096] = {0};
    struct maps maps = {.fd = fd, .text = text, .size = sizeof text};
    pages->count = 0;
    for (struct maps_line line = {0}; maps_next(&maps, &line);)
        add_mapping(pages, &line);
    system_call(SYS_close, fd);
    return maps.length == 0;
}
