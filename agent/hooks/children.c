/* The calls that make processes and run programs. */
#include <errno.h>
#include <linux/sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/core/helper.h"
#include "agent/core/sandbox.h"
#include "agent/hooks/children.h"
#include "agent/hooks/hook.h"
#include "contract/pod.h"

DECLARE_NEXT(putenv, NULL);
DECLARE_NEXT(syscall, NULL);

static char agent_off[] = DISABLE_VARIABLE "=1";

/* ---- New processes ---- */

HOOK(int, fork, void) {
    int child = NEXT(fork)();
    return child < 0 && errno == EAGAIN && helper_give_up_place() ? NEXT(fork)() : child;
}

void children_before_clone(uint64_t flags) {
    if (!(flags & (CLONE_VM | CLONE_VFORK)) && agent_is_on() && agent_knows_process())
        agent_report("the app makes children by clone, as sandboxes do; the agent leaves such a child alone, so it is "
                     "not profiled until it runs another program");
}

HOOK(int, clone, void *routine, void *stack, int flags, void *argument, void *parent_tid, void *tls, void *child_tid) {
    children_before_clone((unsigned)flags);
    return NEXT(clone)(routine, stack, flags, argument, parent_tid, tls, child_tid);
}

/* ---- New programs, which must start with the agent off under some filters. These may run after vfork. ---- */

static size_t count_of(char *const *words) {
    size_t count = 0;
    while (words && words[count])
        count++;
    return count;
}

static char **fill_with_switch(char **copy, char *const *variables) {
    char **end = copy;
    for (; variables && *variables; variables++)
        if (strncmp(*variables, agent_off, strlen(DISABLE_VARIABLE "=")) != 0)
            *end++ = *variables;
    *end++ = agent_off;
    *end = NULL;
    return copy;
}

/* A copy lasts until the calling function returns. */
#define FOR_NEW_PROGRAM(variables)                                                                                     \
    (sandbox_forbids_new_agent()                                                                                       \
         ? fill_with_switch(__builtin_alloca((count_of(variables) + 2) * sizeof(char *)), variables)                   \
         : (variables))

HOOK(int, execve, const char *path, char *const *arguments, char *const *variables) {
    return NEXT(execve)(path, arguments, FOR_NEW_PROGRAM(variables));
}

HOOK(int, execvpe, const char *name, char *const *arguments, char *const *variables) {
    return NEXT(execvpe)(name, arguments, FOR_NEW_PROGRAM(variables));
}

HOOK(int, fexecve, int fd, char *const *arguments, char *const *variables) {
    return NEXT(fexecve)(fd, arguments, FOR_NEW_PROGRAM(variables));
}

long children_exec_by_number(long number, ANY_PARAMETERS) {
    if (number == SYS_execve)
        return LIBC(syscall)(number, a, b, FOR_NEW_PROGRAM((char **)c));
    return LIBC(syscall)(number, a, b, c, FOR_NEW_PROGRAM((char **)d), e, f);
}

/* By its number, as not every libc has it. */
EXPORT(int, execveat, ANY_PARAMETERS) {
    return (int)children_exec_by_number(SYS_execveat, ANY_ARGUMENTS);
}

HOOK(int, execv, const char *path, char *const *arguments) {
    char *const *variables = FOR_NEW_PROGRAM(environ);
    return variables == environ ? NEXT(execv)(path, arguments) : NEXT(execve)(path, arguments, variables);
}

HOOK(int, execvp, const char *name, char *const *arguments) {
    char *const *variables = FOR_NEW_PROGRAM(environ);
    return variables == environ ? NEXT(execvp)(name, arguments) : NEXT(execvpe)(name, arguments, variables);
}

/* Stores the arguments up to the NULL and that too, if `out` is given. Returns how many those are. */
static size_t take_arguments(char *first, va_list *rest, char **out) {
    for (size_t count = 1;; count++, first = va_arg(*rest, char *)) {
        if (out)
            *out++ = first;
        if (!first)
            return count;
    }
}

#define LIST_HOOK(name, call)                                                                                          \
    EXPORT(int, name, const char *path, char *first, ...) {                                                            \
        va_list rest;                                                                                                  \
        va_start(rest, first);                                                                                         \
        char **arguments = __builtin_alloca(take_arguments(first, &rest, NULL) * sizeof first);                        \
        va_end(rest);                                                                                                  \
        va_start(rest, first);                                                                                         \
        take_arguments(first, &rest, arguments);                                                                       \
        int result = (call);                                                                                           \
        va_end(rest);                                                                                                  \
        return result;                                                                                                 \
    }
LIST_HOOK(execl, hook_execv(path, arguments))
LIST_HOOK(execlp, hook_execvp(path, arguments))
LIST_HOOK(execle, hook_execve(path, arguments, va_arg(rest, char **)))

#define SPAWN_HOOK(name)                                                                                               \
    HOOK(int, name, int *child, const char *path, const void *actions, const void *attributes, char *const *arguments, \
         char *const *variables) {                                                                                     \
        variables = FOR_NEW_PROGRAM(variables);                                                                        \
        int failure = NEXT(name)(child, path, actions, attributes, arguments, variables);                              \
        bool may_retry = failure == EAGAIN && helper_give_up_place();                                                  \
        return may_retry ? NEXT(name)(child, path, actions, attributes, arguments, variables) : failure;               \
    }
SPAWN_HOOK(posix_spawn)
SPAWN_HOOK(posix_spawnp)

/* system and popen take no environment, so the switch goes into the app's own. */
void children_before_shell(void) {
    if (sandbox_forbids_new_agent())
        LIBC(putenv)(agent_off);
}

HOOK(long, popen, ANY_PARAMETERS) {
    children_before_shell();
    return NEXT(popen)(ANY_ARGUMENTS);
}
