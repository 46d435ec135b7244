/* The calls that delete a file, after which a library that was loaded from it would have no names. */
#include <fcntl.h>
#include <string.h>

#include "agent/core/fault.h"
#include "agent/core/hand_over.h"
#include "agent/hooks/hook.h"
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

static void hand_over_if_loaded(int folder_fd, const char *path) {
    if (!agent_is_on() || !agent_segment())
        return;
    struct work before = work_begin(FAULT_IN_HOOK, (unsigned)folder_fd);
    if (is_loaded(path) && agent_is_ours())
        hand_over_file(folder_fd, path);
    work_end(before);
}

HOOK(long, unlink, ANY_PARAMETERS) {
    hand_over_if_loaded(AT_FDCWD, (const char *)a);
    return NEXT(unlink)(ANY_ARGUMENTS);
}

HOOK(long, remove, ANY_PARAMETERS) {
    hand_over_if_loaded(AT_FDCWD, (const char *)a);
    return NEXT(remove)(ANY_ARGUMENTS);
}

HOOK(long, unlinkat, ANY_PARAMETERS) {
    hand_over_if_loaded((int)a, (const char *)b);
    return NEXT(unlinkat)(ANY_ARGUMENTS);
}
