/* Node.js as a runtime: recognises it, and finds the moment at which each of its isolates can be joined. It needs no
 * script and no option, so the app's environment, modules and event loop stay as they are. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/types.h>

#include "agent/arch/node_frames.h"
#include "agent/core/link.h"
#include "agent/core/runtime.h"
#include "agent/runtimes/node/ending.h"
#include "agent/runtimes/node/isolate.h"
#include "agent/runtimes/node/layout.h"
#include "agent/runtimes/node/walk.h"
#include "agent/samplers/heap/heap.h"

static ssize_t (*real_readlink)(const char *path, char *out, size_t size);
static bool samples_heap;

/* Node asks for its own path as it makes the environment of the main thread or of a worker: inside the new isolate,
 * and before any of the app's JavaScript. */
static ssize_t notice_readlink(const char *path, char *out, size_t size) {
    if (thread_self && agent_is_on() && path && strcmp(path, "/proc/self/exe") == 0) {
        int saved_errno = errno;
        void *isolate = v8_isolate_attach(thread_self, samples_heap);
        if (isolate && samples_heap)
            node_watch_for_ending(isolate);
        errno = saved_errno;
    }
    return real_readlink(path, out, size);
}

/* V8 aborts if it is to write a start-up snapshot while there are handles that it does not know. */
static bool may_build_snapshot(void) {
    static const char *const options[] = {"--build-snapshot", "--build-sea", "--experimental-sea-config"};
    char line[4096];
    long fd = system_call(SYS_openat, AT_FDCWD, "/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    long length = system_call(SYS_read, fd, line, sizeof line - 1);
    system_call(SYS_close, fd);
    if (length <= 0)
        return false;
    line[length] = '\0';
    for (long at = 0; at < length; at++)
        if (line[at] == '_') /* Node takes either */
            line[at] = '-';
    for (const char *argument = line; argument < line + length; argument += strlen(argument) + 1)
        for (size_t i = 0; i < LENGTH_OF(options); i++)
            if (strncmp(argument, options[i], strlen(options[i])) == 0)
                return true;
    return false;
}

static bool detect(void) {
    const char *(*v8_version)(void) = link_find("_ZN2v82V810GetVersionEv");
    if (!v8_version || !link_find("node_module_register"))
        return false;
    real_readlink = link_find_next("readlink");
    if (!NODE_FRAMES_KNOWN || !real_readlink || !v8_layout_load(v8_version()) || !v8_isolates_prepare()) {
        agent_report("profiles have only native frames and native memory, because the agent does not know this build "
                     "of Node.js; use Node.js 18, 20, 22, 24 or 26 on x86-64, without pointer compression");
        return true;
    }
    samples_heap = agent_control->wanted & PROFILE_MEMORY_TYPES && !may_build_snapshot();
    node_ending_prepare();
    heap_ignore_mappings_from(v8_version); /* its objects are counted, not their pages */
    link_redirect(&(struct link_redirect){"readlink", real_readlink, notice_readlink, NULL}, 1);
    return true;
}

static const struct runtime node = {
    .id = RUNTIME_NODE,
    .calls_back = true,
    .heap_sample_ns = 10000,
    .detect = detect,
    .compose = v8_compose,
    .thread_ending = v8_isolate_forget,
};
REGISTER_RUNTIME(node);
