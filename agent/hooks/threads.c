/* The calls that make and name threads. Each new thread starts in the agent, which then goes on to the app's routine.
 */
#include <errno.h>

#include "agent/core/helper.h"
#include "agent/core/runtime.h"
#include "agent/core/start.h"
#include "agent/core/thread_life.h"
#include "agent/hooks/hook.h"

static void *run_thread(void *block) {
    struct thread *thread = block;
    void *(*routine)(void *) = thread->routine;
    void *argument = thread->argument;
    thread_begin(thread, REGISTERS_OF_CALLER());
    return routine(argument); /* a jump, which leaves no frame of ours */
}

/* NULL if the thread is to start without us. */
static struct thread *prepare_thread(void *(*routine)(void *), void *argument) {
    agent_start(); /* another library's constructor may be making it */
    if (!agent_is_on() || !agent_knows_process())
        return NULL;
    int saved_errno = errno;
    runtime_detect();
    struct thread *thread = thread_reserve(routine, argument);
    errno = saved_errno;
    return thread;
}

static int finish_thread(struct thread *thread, int result) {
    if (thread && result == 0)
        helper_resume();
    else if (thread)
        thread_unreserve(thread);
    return result;
}

HOOK(int, pthread_create, void *handle, const void *attributes, void *(*routine)(void *), void *argument) {
    struct thread *thread = prepare_thread(routine, argument);
    int result;
    do
        result = NEXT(pthread_create)(handle, attributes, thread ? run_thread : routine, thread ? thread : argument);
    while (result == EAGAIN && helper_give_up_place());
    return finish_thread(thread, result);
}

HOOK(int, thrd_create, void *handle, void *(*routine)(void *), void *argument) {
    struct thread *thread = prepare_thread(routine, argument);
    int result;
    do
        result = NEXT(thrd_create)(handle, thread ? run_thread : routine, thread ? thread : argument);
    while (result != 0 && helper_give_up_place());
    return finish_thread(thread, result);
}

HOOK(int, pthread_setname_np, uintptr_t handle, const char *name) {
    int result = NEXT(pthread_setname_np)(handle, name);
    if (result == 0)
        thread_renamed(handle, name);
    return result;
}
