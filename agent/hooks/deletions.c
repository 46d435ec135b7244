/* The calls that delete a file, after which a library that was loaded from it would have no names. */
#include <fcntl.h>
#include <string.h>

#include "agent/core/capture.h"
#include "agent/core/fault.h"
#include "agent/core/hand_over.h"
#include "agent/core/sandbox.h"
#include "agent/core/thread.h"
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

struct deletion {
    int folder_fd;
    const char *path, *name; /* the name is the path's last part */
    size_t name_length;
    struct prober prober;
};

__attribute__((noinline)) static bool find_librarys_name(struct deletion *deletion) {
    const char *path = deletion->path;
    size_t end = memory_string_length(&deletion->prober, (uintptr_t)path, NAME_MAX_BYTES), start = end;
    while (start && path[start - 1] != '/')
        start--;
    if (start == end)
        return false;
    deletion->name = path + start;
    deletion->name_length = end - start;
    return may_be_library(deletion->name, deletion->name_length);
}

__attribute__((noinline)) static bool is_loaded(struct deletion *deletion) {
    return modules_have_file(&deletion->prober, deletion->folder_fd, deletion->path, deletion->name,
                             deletion->name_length);
}

/* Another thread may unmap what has just been probed. fault.c then brings us back here. */
__attribute__((noinline)) static bool with_way_out(bool (*read)(struct deletion *), struct deletion *deletion) {
    void *way_out[5];
    work_way_out = way_out;
    bool is_found = __builtin_setjmp(way_out) == 0 && read(deletion);
    work_way_out = NULL;
    return is_found;
}

static bool is_of_loaded_library(struct deletion *deletion) {
    if (!with_way_out(find_librarys_name, deletion) || !agent_is_ours())
        return false;
    struct fault_opening opening = capture_open_faults(thread_self);
    bool is_found = with_way_out(is_loaded, deletion);
    capture_close_faults(thread_self, opening);
    return is_found;
}

/* Negative unless it is a loaded library's file. With O_PATH, since the file may stay: to close any other kind of
 * descriptor would end the process's record locks on it. */
__attribute__((noinline)) static long hold_if_loaded(int folder_fd, const char *path) {
    if (!agent_is_on() || sandbox_confines_child() || !thread_self || !agent_segment())
        return -1;
    struct work before = work_begin(FAULT_IN_HOOK, thread_self->index);
    long fd = is_of_loaded_library(&(struct deletion){.folder_fd = folder_fd, .path = path})
                  ? system_call(SYS_openat, folder_fd, path, O_PATH | O_NOFOLLOW | O_CLOEXEC)
                  : -1;
    work_end(before);
    return fd;
}

/* `held` is from hold_if_loaded, and `result` is the call's. */
static long finish(long held, long result) {
    if (held < 0)
        return result;
    struct work before = work_begin(FAULT_IN_HOOK, (unsigned)held);
    if ((int)result == 0 && agent_is_on())
        hand_over_deleted(held);
    system_call(SYS_close, held);
    work_end(before);
    return result;
}

HOOK(long, unlink, ANY_PARAMETERS) {
    long held = hold_if_loaded(AT_FDCWD, (const char *)a);
    return finish(held, NEXT(unlink)(ANY_ARGUMENTS));
}

HOOK(long, remove, ANY_PARAMETERS) {
    long held = hold_if_loaded(AT_FDCWD, (const char *)a);
    return finish(held, NEXT(remove)(ANY_ARGUMENTS));
}

HOOK(long, unlinkat, ANY_PARAMETERS) {
    long held = hold_if_loaded((int)a, (const char *)b);
    return finish(held, NEXT(unlinkat)(ANY_ARGUMENTS));
}
