#include "agent/core/hand_over.h"

#include <fcntl.h>
#include <string.h>

#include "agent/core/enroll.h"
#include "agent/core/fault.h"
#include "agent/unwind/modules.h"

static bool has_at(const char *text, size_t length, size_t at, const char *wanted) {
    return length - at >= strlen(wanted) && memcmp(text + at, wanted, strlen(wanted)) == 0;
}

/* Spares the deletion of any other file a search of the loader's list. JNA's copies are jna123.tmp. */
static bool may_be_library(const char *name, size_t length) {
    for (size_t at = 0; at < length; at++)
        if (has_at(name, length, at, ".so") || has_at(name, length, at, ".node"))
            return true;
    return has_at(name, length, 0, "lib") || has_at(name, length, 0, "jna");
}

__attribute__((noinline)) static bool names_loaded_library(const char *path) {
    struct prober prober = {0};
    size_t end = memory_string_length(&prober, (uintptr_t)path, NAME_MAX_BYTES), start = end;
    while (start && path[start - 1] != '/')
        start--;
    return start < end && may_be_library(path + start, end - start) &&
           modules_have_file(&prober, path + start, end - start);
}

/* Another thread may unmap what has just been probed. fault.c then brings us back here. */
__attribute__((noinline)) static bool is_loaded(const char *path) {
    void *way_out[5];
    work_way_out = way_out;
    bool is_found = __builtin_setjmp(way_out) == 0 && names_loaded_library(path);
    work_way_out = NULL;
    return is_found;
}

void hand_over_if_loaded(int folder_fd, const char *path) {
    if (!agent_is_on() || !agent_segment())
        return;
    struct work before = work_begin(FAULT_IN_HOOK, (unsigned)folder_fd);
    if (is_loaded(path) && agent_is_ours()) {
        long fd = system_call(SYS_openat, folder_fd, path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
        if (fd >= 0) {
            enroll_library(agent_folder(), fd);
            system_call(SYS_close, fd);
        }
    }
    work_end(before);
}

void hand_over_if_in_memory(const char *path, size_t length) {
    enum { MOST_DIGITS = 8 };
    size_t start = length;
    while (start && length - start < MOST_DIGITS && path[start - 1] >= '0' && path[start - 1] <= '9')
        start--;
    if (start == length || start < strlen("/fd/") || !has_at(path, length, start - strlen("/fd/"), "/fd/"))
        return;
    long fd = 0;
    for (size_t at = start; at < length; at++)
        fd = 10 * fd + (path[at] - '0');
    /* The number may be a pipe's or a socket's by now, whose end the sidecar must not hold. Those have no seals. */
    if (system_call(SYS_fcntl, fd, F_GET_SEALS) >= 0)
        enroll_library(agent_folder(), fd);
}
