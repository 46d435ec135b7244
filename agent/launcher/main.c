/* podprof-launch: a container's front door. It becomes the app, and if that cannot load the agent, it leaves a helper
 * behind that samples it. Whatever goes wrong with profiling, the app is started just as it would have been. */
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/core/enroll.h"
#include "agent/core/writer.h"
#include "agent/exec/environment.h"
#include "agent/exec/helpers.h"
#include "agent/exec/program.h"
#include "agent/launcher/claims.h"
#include "agent/launcher/command.h"
#include "agent/launcher/go/program.h"
#include "agent/launcher/helper.h"
#include "agent/launcher/inits.h"
#include "agent/launcher/obstacles.h"
#include "agent/launcher/proc.h"
#include "contract/pod.h"

static const char USAGE[] = "Usage: podprof-launch COMMAND [ARGUMENT...]\n\n"
                            "Runs COMMAND in place of itself. If that is a Go program or a static one, a helper\n"
                            "process samples it for the podprof sidecar. PODPROF_DISABLE=1 leaves the helper out.\n";

/* For a launcher that another has put among an init's arguments. */
#define INNER_OPTION "--inner"

/* The sidecar's socket is beside the launcher. */
static char own_path[FOLDER_MAX_BYTES + sizeof LAUNCHER_FILE], folder[FOLDER_MAX_BYTES];

static bool find_folder(void) {
    ssize_t length = readlink("/proc/self/exe", own_path, sizeof own_path - 1);
    const char *slash = length > 0 && (size_t)length < sizeof own_path - 1 ? strrchr(own_path, '/') : NULL;
    return slash && snprintf(folder, sizeof folder, "%.*s", (int)(slash - own_path), own_path) < FOLDER_MAX_BYTES;
}

__attribute__((format(printf, 2, 3))) static void report_no_helper(const char *path, const char *format, ...) {
    char sentence[NAME_MAX_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    struct segment *segment;
    enum runtime_id runtime = go_program_is_at(path) ? RUNTIME_GO : RUNTIME_NATIVE;
    if (enroll(&(struct enrolment){.folder = folder, .name = basename(path), .runtime = runtime}, &segment) == 0)
        segment_report(segment, sentence);
}

/* For Yama; without it the call fails, and is not needed. */
static void name_as_tracer(pid_t helper) {
    prctl(PR_SET_PTRACER, helper);
}

static void start_helper(const char *path) {
    int seat = (int)control_open(folder);
    pid_t helper = claim_holder(seat, getpid());
    if (helper) {
        name_as_tracer(helper);
        helper_wake(helper);
    } else if (!claims_take_seat(seat)) {
        report_no_helper(path, "it runs unprofiled, as " NO_SEAT);
    } else if ((helper = helper_start(folder, seat)) > 0) {
        name_as_tracer(helper);
    } else {
        report_no_helper(path,
                         "the launcher could not start its helper (%s), so the app runs unprofiled; allow the "
                         "container one more process, or for Go use podprof.dev/pprof-port",
                         strerror(-helper));
    }
}

static bool has_type_to_give(const char *path, unsigned wanted) {
    return wanted & PROFILE_BIT(PROFILE_CPU) || (wanted && go_program_is_at(path));
}

/* With no sidecar yet, the helper waits for one. */
static void profile_from_outside(const char *path, bool is_following) {
    const struct control *control = control_map(folder);
    bool minds_init = is_following && !(control && control->is_local);
    if (minds_init && is_visitor())
        return;
    const char *obstacle = obstacle_to_helper();
    if (obstacle)
        report_no_helper(path, "%s", obstacle);
    else if (control && control->epoch && !has_type_to_give(path, control->wanted))
        report_no_helper(path, "a static program gives only cpu, which is not among the container's types; add it to "
                               "podprof.dev/types");
    else if (minds_init && helpers_pile_up())
        report_no_helper(path, "it runs unprofiled, as the launcher's helpers would pile up as zombies under the "
                               "container's first process; start the container with an init such as tini");
    else
        start_helper(path);
}

/* Takes the agent out of the environment if the program's loader would refuse it. */
static enum program_kind prepare_for(const char *command, char path[PROGRAM_PATH_BYTES]) {
    bool is_found = program_find(command, getenv("PATH"), path);
    enum program_kind kind = is_found ? program_examine(AT_FDCWD, path) : PROGRAM_UNKNOWN;
    if (program_refuses_agent(kind))
        environment_hide_agent("/" AGENT_FILE);
    return kind;
}

/* The rest return the words to run. */

static char **with_launcher_at(char **words, size_t position) {
    char *ours[] = {own_path, INNER_OPTION};
    size_t count = environment_count(words), added = sizeof ours / sizeof *ours;
    char **copy = calloc(count + added + 1, sizeof *copy);
    if (!copy)
        return words;
    memcpy(copy, words, position * sizeof *words);
    memcpy(&copy[position], ours, sizeof ours);
    memcpy(&copy[position + added], &words[position], (count - position) * sizeof *words);
    return copy;
}

static char **start_static_or_go(const char *path, char **words, bool is_following) {
    size_t after_user = user_changer_command_position(words), position = after_user ?: init_command_position(words);
    if (!after_user)
        profile_from_outside(path, is_following);
    char next_path[PROGRAM_PATH_BYTES];
    bool next_needs_launcher = position && program_needs_launcher(prepare_for(words[position], next_path));
    return next_needs_launcher && (after_user || yama_wants_a_named_tracer()) ? with_launcher_at(words, position)
                                                                              : words;
}

static char **open_front_door(char **words, bool is_following) {
    char path[PROGRAM_PATH_BYTES];
    enum program_kind kind = prepare_for(words[0], path);
    bool needs_helper = kind == PROGRAM_DYNAMIC ? go_program_is_at(path) : kind != PROGRAM_UNKNOWN;
    if (!needs_helper || environment_disables(environ) || !find_folder())
        return words;
    if (kind != PROGRAM_FOREIGN)
        return start_static_or_go(path, words, is_following);
    report_no_helper(path, FOREIGN_PROGRAM);
    return words;
}

/* ---- Becoming the app ---- */

static struct {
    pid_t pid;
    const char *program;
    char **words;
    sigset_t mask;
} app;

static _Noreturn void become_app(void) {
    sigprocmask(SIG_SETMASK, &app.mask, NULL);
    execvp(app.program, app.words);
    int failure = errno;
    dprintf(STDERR_FILENO, "podprof-launch: cannot run %s: %s\n", app.program, strerror(failure));
    _exit(failure == ENOENT ? 127 : 126); /* as a shell does */
}

static void on_fault(int number __attribute__((unused))) {
    if (getpid() == app.pid)
        become_app();
    kill(getpid(), SIGKILL); /* a helper, which has inherited this */
}

/* An exec takes the handlers away again, but would keep a signal ignored. */
static void become_app_on_fault(void) {
    static const int FAULTS[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGSYS};
    for (size_t i = 0; i < sizeof FAULTS / sizeof *FAULTS; i++) {
        struct sigaction before;
        sigaction(FAULTS[i], &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_RESETHAND}, &before);
        if (before.sa_handler == SIG_IGN)
            sigaction(FAULTS[i], &before, NULL);
    }
}

static void remember_app(const char *program, char **words) {
    app.pid = getpid();
    app.program = program;
    app.words = words;
    sigprocmask(SIG_SETMASK, NULL, &app.mask);
    become_app_on_fault();
}

/* The agent has found the program, and judged it. */
static _Noreturn void follow(const char *path, char **words) {
    char relative[sizeof "./" + PROGRAM_PATH_BYTES]; /* so that it is not looked for in PATH */
    snprintf(relative, sizeof relative, "./%s", path);
    remember_app(strchr(path, '/') ? path : relative, words);
    if (find_folder())
        app.words = start_static_or_go(path, words, true);
    become_app();
}

int main(int argc, char **argv) {
    if (argc > 2 && strcmp(argv[0], LAUNCHER_AS_FOLLOWER) == 0)
        follow(argv[1], argv + 2);
    argv = command_for_current_image(&argc, argv);
    if (argc < 2) {
        fputs(USAGE, stderr);
        return 2;
    }
    bool wants_help = strcmp(argv[1], "--help") == 0;
    if (wants_help || strcmp(argv[1], "--version") == 0) {
        fputs(wants_help ? USAGE : "podprof-launch " PODPROF_VERSION "\n", stdout);
        return 0;
    }
    bool is_inner = argc > 2 && strcmp(argv[1], INNER_OPTION) == 0;
    char **words = argv + 1 + is_inner;
    remember_app(words[0], words);
    app.words = open_front_door(words, is_inner);
    become_app();
}
