#include "agent/runtimes/node/heap_pages.h"

#include <fcntl.h>
#include <string.h>

#include "agent/core/agent.h"
#include "agent/core/room.h"

static uintptr_t read_hex(const char **text) {
    uintptr_t value = 0;
    for (char digit; ((digit = **text) >= '0' && digit <= '9') || (digit >= 'a' && digit <= 'f'); ++*text)
        value = value * 16 + (digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return value;
}

/* V8 aligns its pages, and may cut one short. A longer odd one holds a single large object. Our own memory has copies
 * of what we have read. */
static void add_mapping(struct v8_pages *pages, const char *line) {
    static const char anonymous[] = " rw-p 00000000 00:00 0 ";
    uintptr_t start = read_hex(&line);
    line += *line == '-';
    uintptr_t end = read_hex(&line);
    if (strncmp(line, anonymous, strlen(anonymous)) != 0 || start % V8_PAGE_BYTES ||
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
    long fd = system_call(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC), count = 0;
    if (fd < 0)
        return false;
    char text[4096], line[64]; /* only its start matters */
    size_t length = 0;
    pages->count = 0;
    while ((count = system_call(SYS_read, fd, text, sizeof text)) > 0) {
        for (long i = 0; i < count; i++) {
            if (text[i] == '\n') {
                line[length] = '\0';
                add_mapping(pages, line);
                length = 0;
            } else if (length < sizeof line - 1) {
                line[length++] = text[i];
            }
        }
    }
    system_call(SYS_close, fd);
    return count == 0;
}
