/* podprof-launch: becomes the app, and leaves a helper behind that samples it. Whatever goes wrong with profiling,
 * the app is started just as it would have been. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/arch/gvisor.h"
#include "agent/arch/tracee.h"
#include "agent/core/enroll.h"
#include "agent/core/writer.h"
#include "agent/launcher/command.h"
#include "agent/launcher/helper.h"
#include "contract/pod.h"

static const char USAGE[] = "Usage: podprof-launch COMMAND [ARGUMENT...]\n\n"
                            "Runs COMMAND in place of itself. If that is a Go program, a helper process samples its\n"
                            "CPU use for the podprof sidecar. PODPROF_DISABLE=1 leaves the helper out.\n";

/* The sidecar's socket is beside the launcher. */
static bool find_folder(char folder[FOLDER_MAX_BYTES]) {
    char path[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", path, sizeof path);
    const char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    return slash && snprintf(folder, FOLDER_MAX_BYTES, "%.*s", (int)(slash - path), path) < FOLDER_MAX_BYTES;
}

static const char *folders_to_search(const char *command) {
    if (strchr(command, '/'))
        return "";
    return getenv("PATH") ?: "/bin:/usr/bin";
}

/* The file that execvp will run. */
static bool find_command(const char *command, char path[PATH_MAX]) {
    const char *folder = folders_to_search(command);
    for (const char *end;; folder = end + 1) {
        struct stat status;
        end = strchrnul(folder, ':');
        snprintf(path, PATH_MAX, "%.*s%s%s", (int)(end - folder), folder, end == folder ? "" : "/", command);
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return true;
        if (!*end)
            return false;
    }
}

__attribute__((format(printf, 2, 3))) static void report_no_helper(const char *folder, const char *format, ...) {
    char sentence[NAME_MAX_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    struct segment *segment;
    if (enroll(&(struct enrolment){.folder = folder, .runtime = RUNTIME_GO}, &segment) == 0)
        segment_report(segment, sentence);
}

/* Returns 0 or an errno. The helper learns of the exec when the pipe closes. */
static int start_helper(const char *folder, struct go_program *program) {
    int exec_pipe[2];
    if (pipe2(exec_pipe, O_CLOEXEC) != 0)
        return errno;
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t app = getpid();
    /* A child with no exit signal is hidden from the app's wait(). */
    long helper = system_call(SYS_clone, 0);
    if (helper == 0) {
        close(exec_pipe[1]);
        helper_run(folder, app, exec_pipe[0], program);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (helper < 0)
        return (int)-helper;
    prctl(PR_SET_PTRACER, helper); /* for Yama; without it this fails, and is not needed */
    return 0;
}

/* By the agent's rule. */
static bool is_disabled(void) {
    const char *value = getenv(DISABLE_VARIABLE);
    return value && value[0] && strcmp(value, "0") != 0;
}

static void prepare_profiling(const char *command) {
    static struct go_program program;
    char folder[FOLDER_MAX_BYTES], path[PATH_MAX];
    if (is_disabled() || !find_folder(folder) || !find_command(command, path))
        return;
    if (!TRACEE_CAN_BE_SAMPLED) {
        report_no_helper(
            folder, "the Go launcher samples on x86-64 only, so the app runs unprofiled; use podprof.dev/pprof-port");
        return;
    }
    if (kernel_is_gvisor()) {
        report_no_helper(folder, "under gVisor a Go program that is traced can hang, so it runs unprofiled; use "
                                 "podprof.dev/pprof-port");
        return;
    }
    int failure = go_program_open(&program, path);
    if (failure == ENOEXEC) {
        report_no_helper(
            folder,
            "%.200s is not a Go program (1.18 or later), so it runs unprofiled; make the Go binary itself the "
            "container's command, or remove podprof.dev/runtime: go",
            path);
        return;
    }
    if (failure) {
        report_no_helper(folder, "%.200s cannot be read (%s), so it runs unprofiled; make it readable", path,
                         strerror(failure));
        return;
    }
    failure = start_helper(folder, &program);
    if (failure)
        report_no_helper(
            folder,
            "the Go launcher could not start its helper (%s), so the app runs unprofiled; allow the container "
            "one more process, or use podprof.dev/pprof-port",
            strerror(failure));
}

int main(int argc, char **argv) {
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
    prepare_profiling(argv[1]);
    execvp(argv[1], argv + 1);
    int failure = errno;
    fprintf(stderr, "podprof-launch: cannot run %s: %s\n", argv[1], strerror(failure));
    return failure == ENOENT ? 127 : 126; /* as a shell does */
}
