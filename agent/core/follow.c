#include "agent/core/follow.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/core/enroll.h"
#include "agent/core/next.h"
#include "agent/core/sandbox.h"
#include "agent/core/thread.h"
#include "agent/exec/environment.h"
#include "agent/exec/helpers.h"
#include "agent/unwind/memory.h"
#include "contract/pod.h"
#include "contract/preload_list.h"

enum { MOST_BYTES_ON_STACK = 4096, LONGEST_ARGUMENT = 128 * 1024 };

#define SHELL "/bin/sh"

static char switch_off[] = DISABLE_VARIABLE "=1";
static const char *hidden_library; /* NULL if LD_PRELOAD did not name it, as when /etc/ld.so.preload does */
static char launcher[FOLDER_MAX_BYTES + sizeof LAUNCHER_FILE];

static char *append(char *out, const char *text) {
    size_t size = strlen(text) + 1;
    memcpy(out, text, size);
    return out + size - 1;
}

/* With its last slash. */
static size_t folder_length(const char *path) {
    size_t length = strlen(path);
    while (length && path[length - 1] != '/')
        length--;
    return length;
}

/* `out` has room for FOLDER_MAX_BYTES and the file's name. */
static void name_file_beside(char *out, const char *library, const char *file) {
    size_t length = folder_length(library);
    if (!length || length > FOLDER_MAX_BYTES)
        return;
    memmove(out, library, length);
    append(out + length, file);
}

/* qemu-user gives its program the environment with no exec. One for another architecture must not be shown the agent.
 */
static bool emulates_own_architecture(void) {
    const char *path = (const char *)getauxval(AT_EXECFN) ?: "", *platform = (const char *)getauxval(AT_PLATFORM) ?: "";
    const char *name = path + folder_length(path);
    return strncmp(name, "qemu-", strlen("qemu-")) == 0 && strcmp(name + strlen("qemu-"), platform) == 0;
}

void follow_start(const char *library) {
    name_file_beside(launcher, library, LAUNCHER_FILE);
    if (!emulates_own_architecture() && environment_hide_agent(library))
        hidden_library = library;
}

static long open_to_read(const char *path) {
    return system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* ---- The choice ---- */

static bool can_probe(void) {
    return !system_call_is_forbidden(SYS_rt_sigprocmask) && memory_probes_work();
}

static bool is_readable_text(struct prober *prober, const char *text) {
    return memory_readable(prober, (uintptr_t)text, 1) &&
           (!*text || memory_string_length(prober, (uintptr_t)text, LONGEST_ARGUMENT));
}

static bool is_readable_list(struct prober *prober, char *const *words) {
    for (; words && memory_readable(prober, (uintptr_t)words, sizeof *words); words++)
        if (!*words || !is_readable_text(prober, *words))
            return !*words;
    return !words;
}

/* The kernel answers it with EFAULT, and we must not crash first. */
static bool has_bad_address(const struct new_program *program) {
    struct prober prober = {0};
    return can_probe() && !(is_readable_text(&prober, program->name) && is_readable_list(&prober, program->arguments) &&
                            is_readable_list(&prober, program->variables));
}

struct way {
    bool switches_off, adds_library, uses_launcher;
    char path[PROGRAM_PATH_BYTES]; /* for the launcher */
};

/* Not after chroot, for one. The loader would then complain. An agent that may not look assumes so. */
static bool library_is_in_reach(void) {
    if (system_call_is_forbidden(SYS_openat))
        return true;
    long fd = open_to_read(hidden_library);
    if (fd >= 0)
        system_call(SYS_close, fd);
    return fd >= 0 || fd == -EMFILE;
}

static bool names_library(char *const *variables) {
    return preload_list_find(environment_value(variables, PRELOAD_VARIABLE) ?: "", hidden_library);
}

static bool wants_library(char *const *variables) {
    if (!hidden_library || environment_value(variables, "LD_TRACE_LOADED_OBJECTS")) /* ldd would list it */
        return false;
    return !names_library(variables) && library_is_in_reach();
}

/* A debugger counts the execs on the way to its program. */
static bool may_be_traced(void) {
    static const char UNTRACED[] = "\nTracerPid:\t0\n";
    char status[512] = "";
    long fd = open_to_read("/proc/self/status");
    if (fd < 0)
        return true;
    system_call(SYS_read, fd, status, sizeof status - 1);
    system_call(SYS_close, fd);
    for (const char *at = status; *at; at++)
        if (strncmp(at, UNTRACED, strlen(UNTRACED)) == 0)
            return false;
    return true;
}

/* Such as /proc/self/exe, or a descriptor that the first exec closes. */
static bool changes_with_exec(const char *path) {
    return strncmp(path, "/proc/", strlen("/proc/")) == 0 || strncmp(path, "/dev/", strlen("/dev/")) == 0;
}

/* Its exec would fail with ETXTBSY, which a build tool tries again after, and could not learn of from the launcher.
 * The kernel gives no lease on such a file. Nor does NFS on most others, so only a fresh one is asked about. */
static bool is_being_written(const char *path) {
    enum { FRESH_SECONDS = 60 };
    struct stat file = {0};
    long fd = open_to_read(path);
    system_call(SYS_newfstatat, fd, "", &file, AT_EMPTY_PATH);
    bool is_fresh = file.st_mtime > agent_clock(CLOCK_REALTIME) / 1000000000 - FRESH_SECONDS;
    bool is_busy = is_fresh && system_call(SYS_fcntl, fd, F_SETSIG, SIGURG) == 0 && /* SIGIO would kill */
                   system_call(SYS_fcntl, fd, F_SETLEASE, F_RDLCK) == -EAGAIN;
    system_call(SYS_fcntl, fd, F_SETLEASE, F_UNLCK); /* another thread may have forked with the descriptor */
    system_call(SYS_close, fd);
    return is_busy;
}

static bool launcher_can_stand_in(const struct new_program *program, enum program_kind kind, const char *path) {
    bool is_wanted = agent_control->wanted & (kind == PROGRAM_GO ? PROFILE_ALL_TYPES : PROFILE_BIT(PROFILE_CPU));
    return is_wanted && !program->is_only_seen && environment_count(program->arguments) && !changes_with_exec(path) &&
           !sandbox_has_filter() && !program_is_privileged(path) && !may_be_traced() && !is_being_written(path);
}

static enum program_kind examine(const struct new_program *program, char path[PROGRAM_PATH_BYTES]) {
    if (program->is_only_seen)
        return program_examine(program->folder, program->name);
    const char *folders = program->is_searched ? environment_value(environ, "PATH") : "";
    return program_find(program->name, folders, path) ? program_examine(AT_FDCWD, path) : PROGRAM_UNKNOWN;
}

__attribute__((noinline)) static void choose_way(const struct new_program *program, struct way *way) {
    if (sandbox_forbids_new_agent()) {
        way->switches_off = !hidden_library || names_library(program->variables);
        return;
    }
    if (environment_disables(program->variables))
        return;
    enum program_kind kind = examine(program, way->path);
    way->adds_library = !program_refuses_agent(kind) && wants_library(program->variables);
    way->uses_launcher = program_needs_launcher(kind) && launcher_can_stand_in(program, kind, way->path);
}

/* ---- Carrying it out ---- */

/* After vfork nobody could give a mapping back, so the thread keeps it for next time. NULL if there is none. */
static void *room_of_thread(size_t size) {
    struct thread *thread = thread_self;
    if (thread && thread->exec_room_size < size) {
        if (thread->exec_room)
            system_call(SYS_munmap, thread->exec_room, thread->exec_room_size);
        thread->exec_room = system_map_unlocked(size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
        thread->exec_room_size = thread->exec_room ? size : 0;
    }
    if (!thread || !thread->exec_room)
        agent_report("a program that it ran is not profiled, as there was no room for a copy of its environment; give "
                     "the app more address space, or the program fewer variables");
    return thread ? thread->exec_room : NULL;
}

/* It lasts until the calling function returns. The stack may be a fiber's, small and with no guard. */
#define TAKE_ROOM(size) ((size) <= MOST_BYTES_ON_STACK ? __builtin_alloca(size) : room_of_thread(size))

static size_t preload_entry_size(char *const *variables) {
    return sizeof PRELOAD_VARIABLE "=:" + strlen(hidden_library ?: "") +
           strlen(environment_value(variables, PRELOAD_VARIABLE) ?: "");
}

static char *write_preload_entry(char *out, char *const *variables) {
    preload_list_add(append(out, PRELOAD_VARIABLE "="), environment_value(variables, PRELOAD_VARIABLE), hidden_library);
    return out;
}

/* The entry takes the place of all that have its name, or else goes last. */
static char **copy_with(char **copy, char *const *variables, const char *name, char *entry) {
    char **end = copy;
    for (; variables && *variables; variables++) {
        if (!entry_value(*variables, name)) {
            if (variables[0] != variables[1]) /* see environment_hide_agent */
                *end++ = *variables;
        } else if (entry) {
            *end++ = entry;
            entry = NULL;
        }
    }
    end[0] = entry;
    end[1] = NULL;
    return copy;
}

static int start_through_launcher(const struct new_program *program, char **room, char *path, char *const *variables) {
    room[0] = LAUNCHER_AS_FOLLOWER;
    room[1] = path;
    memcpy(&room[2], program->arguments, (environment_count(program->arguments) + 1) * sizeof *room);
    return program->start_other(program, launcher, room, variables);
}

int follow_into(const struct new_program *program) {
    char *const *variables = program->variables;
    struct way way = {0};
    if (program->name && !has_bad_address(program))
        choose_way(program, &way);
    if (!way.switches_off && !way.adds_library && !way.uses_launcher)
        return program->start(program, variables);

    size_t variable_slots = environment_count(variables) + 2;
    if (way.switches_off) { /* or it would be killed, so this may not fail */
        char **copy = __builtin_alloca(variable_slots * sizeof *copy);
        return program->start(program, copy_with(copy, variables, DISABLE_VARIABLE, switch_off));
    }
    size_t slots = variable_slots + (way.uses_launcher ? environment_count(program->arguments) + 3 : 0);
    size_t size = slots * sizeof(char *) + preload_entry_size(variables);
    char **room = TAKE_ROOM(size);
    if (room && way.adds_library)
        variables = copy_with(room, variables, PRELOAD_VARIABLE, write_preload_entry((char *)&room[slots], variables));
    if (room && way.uses_launcher && start_through_launcher(program, &room[variable_slots], way.path, variables) == 0)
        return 0;
    int failure = program->start(program, variables);
    bool may_fit_without_ours = failure == E2BIG && variables != program->variables;
    return may_fit_without_ours ? program->start(program, program->variables) : failure;
}

/* ---- system and popen ---- */

enum { MOST_BYTES_FOR_A_LETTER = 4 }; /* a quote becomes '\'' */

static char *append_quoted(char *out, const char *text) {
    *out++ = '\'';
    for (; *text; text++) {
        if (*text == '\'')
            out = append(out, "'\\'");
        *out++ = *text;
    }
    return append(out, "'");
}

static size_t quoted_size(const char *text) {
    size_t size = sizeof "''";
    for (; *text; text++)
        size += *text == '\'' ? MOST_BYTES_FOR_A_LETTER : 1;
    return size;
}

DECLARE_NEXT(putenv, NULL);

/* libc starts the shell past our hooks, and to change `environ` meanwhile would race with other threads. So that shell
 * is told to become one that has the agent. */
long follow_into_shell(const char *command, long (*run)(const char *command, long context), long context) {
    struct way way = {0};
    choose_way(&(struct new_program){SHELL, AT_FDCWD, .is_only_seen = true, .variables = environ}, &way);
    if (way.switches_off)
        LIBC(putenv)(switch_off);
    if (!command || !way.adds_library)
        return run(command, context);
    char *const *variables = environ;
    size_t entry_size = preload_entry_size(variables);
    size_t size = sizeof "export ; exec " SHELL " -c  sh" + MOST_BYTES_FOR_A_LETTER * entry_size + quoted_size(command);
    char *entry = size <= LONGEST_ARGUMENT ? TAKE_ROOM(entry_size + size) : NULL;
    if (!entry)
        return run(command, context);
    char *line = write_preload_entry(entry, variables) + entry_size;
    char *end = append_quoted(append(line, "export "), entry);
    append(append_quoted(append(end, "; exec " SHELL " -c "), command), " sh");
    return run(line, context);
}
