#include "agent/samplers/wall/sight.h"

#include <fcntl.h>

#include "agent/arch/system.h"
#include "agent/core/enroll.h"

static uintptr_t hex_digit(char digit) {
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

/* Reads the " 0x..." that ends at *end, backwards, and moves *end to its start. */
static uintptr_t hex_before(const char *start, const char **end) {
    uintptr_t value = 0;
    const char *at = *end;
    for (unsigned shift = 0; at > start; shift += 4) {
        at--;
        if (*at == 'x' || shift >= 64)
            break;
        value |= hex_digit(*at) << shift;
    }
    *end = at - start >= 2 ? at - 2 : start;
    return value;
}

/* The file says "running", or ends with the thread's SP, its PC and a newline. */
enum sight sight_of_thread(int tid, struct registers *registers) {
    char path[48], text[256] = "";
    format_number(path, "/proc/self/task/", (unsigned)tid, "/syscall");
    long fd = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return IS_HIDDEN;
    long length = system_call(SYS_read, fd, text, sizeof text);
    system_call(SYS_close, fd);
    if (length <= 0)
        return IS_HIDDEN;
    if (text[0] == 'r')
        return IS_RUNNING;
    const char *end = text + length - 1;
    registers->pc = hex_before(text, &end);
    registers->sp = hex_before(text, &end);
    return IS_BLOCKED;
}
