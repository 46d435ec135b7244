#include "agent/core/stand_down.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "agent/core/helper.h"
#include "agent/core/room.h"
#include "agent/core/runtime.h"
#include "agent/core/sampler.h"
#include "agent/core/signals.h"

enum { NAP_NS = 100 * 1000, MOST_NAPS = 2000 };

/* Such a handler has still to return, which is a system call. */
static void wait_for_handlers(void) {
    _Atomic uint32_t never = 0;
    unsigned naps = 0;
    for (unsigned index = 0; index < threads_ever(); index++) {
        const struct thread *thread = thread_at(index);
        while (thread != thread_self && thread->state >= THREAD_LIVE && thread->is_in_handler && naps++ < MOST_NAPS)
            futex_wait(&never, 0, NAP_NS);
    }
}

static void stop_everything(const char *reason) {
    agent_stop(reason);
    helper_step_aside();
    TELL_SAMPLERS(stop);
    signals_stop();
    handlers_stop();
    wait_for_handlers();
}

void stand_down(const char *reason) {
    stop_everything(reason);
    system_calls_forbid_all();
}

/* By the kernel's count, as libc makes threads that we do not see. */
static bool is_only_thread(void) {
    enum { LINKS_OF_EMPTY_FOLDER = 2 };
    struct stat tasks = {0};
    system_call(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &tasks, 0);
    return tasks.st_nlink == LINKS_OF_EMPTY_FOLDER + 1;
}

void stand_down_and_leave(const char *reason) {
    stop_everything(reason);
    if (!runtime_now->calls_back && is_only_thread()) {
        agent_unmap_segment();
        room_unmap_tables();
    }
    system_calls_forbid_all();
}
