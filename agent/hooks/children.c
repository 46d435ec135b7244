/* The calls that make processes and run programs. */
#include <errno.h>
#include <linux/sched.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/core/follow.h"
#include "agent/core/helper.h"
#include "agent/hooks/children.h"
#include "agent/hooks/hook.h"

DECLARE_NEXT(syscall, NULL);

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

/* ---- New programs. These may run after vfork. ---- */

DECLARE_NEXT(execve, NULL);
DECLARE_NEXT(execvpe, NULL);
DECLARE_NEXT(fexecve, NULL);

static int exec_other(const struct new_program *program, const char *path, char *const *arguments,
                      char *const *variables) {
    (void)program;
    LIBC(execve)(path, arguments, variables);
    return errno;
}

static int exec_as_asked(const struct new_program *program, char *const *variables) {
    (program->is_searched ? LIBC(execvpe) : LIBC(execve))(program->name, program->arguments, variables);
    return errno;
}

static int follow_exec(struct new_program program) {
    errno = follow_into(&program);
    return -1;
}

EXPORT(int, execve, const char *path, char *const *arguments, char *const *variables) {
    return follow_exec((struct new_program){path, .arguments = arguments, variables, exec_as_asked, exec_other});
}

EXPORT(int, execvpe, const char *name, char *const *arguments, char *const *variables) {
    return follow_exec(
        (struct new_program){name, .is_searched = true, .arguments = arguments, variables, exec_as_asked, exec_other});
}

EXPORT(int, execv, const char *path, char *const *arguments) {
    return hook_execve(path, arguments, environ);
}

EXPORT(int, execvp, const char *name, char *const *arguments) {
    return hook_execvpe(name, arguments, environ);
}

static int exec_descriptor(const struct new_program *program, char *const *variables) {
    LIBC(fexecve)(program->folder, program->arguments, variables);
    return errno;
}

EXPORT(int, fexecve, int fd, char *const *arguments, char *const *variables) {
    return follow_exec(
        (struct new_program){"", fd, .is_only_seen = true, .arguments = arguments, variables, exec_descriptor});
}

/* By its number, as not every libc has it. */
static int exec_at(const struct new_program *program, char *const *variables) {
    const int *flags = program->context;
    LIBC(syscall)(SYS_execveat, program->folder, program->name, program->arguments, variables, *flags);
    return errno;
}

EXPORT(int, execveat, int folder, const char *path, char *const *arguments, char *const *variables, int flags) {
    return follow_exec((struct new_program){path, folder, .is_only_seen = true, .arguments = arguments, variables,
                                            exec_at, .context = &flags});
}

long children_exec_by_number(long number, ANY_PARAMETERS) {
    (void)f;
    if (number == SYS_execve)
        return hook_execve((char *)a, (char **)b, (char **)c);
    return hook_execveat((int)a, (char *)b, (char **)c, (char **)d, (int)e);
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

DECLARE_NEXT(posix_spawn, NULL);
DECLARE_NEXT(posix_spawnp, NULL);

struct spawn {
    pid_t *child;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static int spawn_by(__typeof__(&posix_spawn) function, const struct spawn *spawn, const char *name,
                    char *const *arguments, char *const *variables) {
    int failure = function(spawn->child, name, spawn->actions, spawn->attributes, arguments, variables);
    bool may_retry = failure == EAGAIN && helper_give_up_place();
    return may_retry ? function(spawn->child, name, spawn->actions, spawn->attributes, arguments, variables) : failure;
}

static int spawn_other(const struct new_program *program, const char *path, char *const *arguments,
                       char *const *variables) {
    return spawn_by(LIBC(posix_spawn), program->context, path, arguments, variables);
}

static int spawn_as_asked(const struct new_program *program, char *const *variables) {
    return spawn_by(program->is_searched ? LIBC(posix_spawnp) : LIBC(posix_spawn), program->context, program->name,
                    program->arguments, variables);
}

#define SPAWN_HOOK(function, searches)                                                                                 \
    EXPORT(int, function, pid_t *child, const char *name, const posix_spawn_file_actions_t *actions,                   \
           const posix_spawnattr_t *attributes, char *const *arguments, char *const *variables) {                      \
        return follow_into(&(struct new_program){name, .is_searched = (searches), .arguments = arguments, variables,   \
                                                 spawn_as_asked, spawn_other,                                          \
                                                 &(struct spawn){child, actions, attributes}});                        \
    }
SPAWN_HOOK(posix_spawn, false)
SPAWN_HOOK(posix_spawnp, true)

DECLARE_NEXT(popen, NULL);

static long open_pipe(const char *command, long mode) {
    return (long)LIBC(popen)(command, (const char *)mode);
}

EXPORT(long, popen, const char *command, long mode) {
    return follow_into_shell(command, open_pipe, mode);
}
