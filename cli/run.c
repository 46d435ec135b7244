/* podprof run: starts the real sidecar beside a command, as a pod would. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "cli/commands.h"
#include "cli/run_files.h"
#include "cli/run_settings.h"
#include "common/file.h"
#include "common/log.h"
#include "common/options.h"
#include "contract/pod.h"
#include "contract/preload_list.h"

enum { LONGEST_TEMPORARY_FOLDER = 48, CANNOT_RUN = 126, NOT_FOUND = 127, KILLED_BASE = 128 };

/* The agent is loaded from the folder, and a socket's path is short. */
static bool suits_volume(const char *folder) {
    struct statvfs about;
    return folder && folder[0] == '/' && strlen(folder) <= LONGEST_TEMPORARY_FOLDER && !strpbrk(folder, ": ") &&
           access(folder, W_OK) == 0 && statvfs(folder, &about) == 0 && !(about.f_flag & ST_NOEXEC);
}

/* The command may change its user, so the volume is open to all who know its name, and the name cannot be listed. */
static bool make_volume(struct buffer *top, struct buffer *volume, struct error *err) {
    const char *const choices[] = {getenv("TMPDIR"), "/tmp", "/dev/shm", "/var/tmp", getenv("XDG_RUNTIME_DIR")};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        if (!suits_volume(choices[i]))
            continue;
        if (!buffer_printf(top, "%s/podprof-XXXXXX", choices[i]) || !mkdtemp(top->data) ||
            !buffer_printf(volume, "%s/XXXXXX", top->data) || !mkdtemp(volume->data) || chmod(top->data, 0711) != 0 ||
            chmod(volume->data, 0711) != 0)
            return error_errno(err, "create a folder in %s", choices[i]);
        return true;
    }
    return error_set(err, ENOENT, "set TMPDIR to a short path where files can be written and run");
}

static void remove_volume(struct buffer *top) {
    if (top->data)
        file_remove_tree(top->data);
    buffer_release(top);
}

static pid_t start_sidecar(const char *settings, const char *volume, struct error *err) {
    AUTO(buffer_release) struct buffer program = {0};
    AUTO(buffer_release) struct buffer ready = {0};
    if (!file_beside_program(SIDECAR_PROGRAM, &program, err) || !buffer_printf(&ready, "%s/" VOLUME_READY_FILE, volume))
        return -1;
    pid_t sidecar = fork();
    if (sidecar == 0) {
        /* In a group of its own it outlasts a Ctrl-C, and it keeps off the command's input and output. */
        setpgid(0, 0);
        signal(SIGTTOU, SIG_IGN);
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        int nothing = open("/dev/null", O_RDWR);
        dup2(nothing, STDIN_FILENO);
        dup2(nothing, STDOUT_FILENO);
        closefrom(STDERR_FILENO + 1);
        unsetenv(PRELOAD_VARIABLE);
        setenv(DISABLE_VARIABLE, "1", 1); /* or an agent in this process would put itself back */
        unsetenv(POD_NAME_VARIABLE);      /* or it would hurry to end, as in a pod */
        setenv(SIDECAR_CONFIG_VARIABLE, settings, 1);
        execl(program.data, program.data, NULL);
        log_error("cannot run %s: %s", program.data, strerror(errno));
        _exit(EXIT_BAD_INPUT);
    }
    while (sidecar > 0 && access(ready.data, F_OK) != 0) {
        if (waitpid(sidecar, NULL, WNOHANG) != 0)
            sidecar = -1;
        usleep(1000);
    }
    if (sidecar < 0)
        error_set(err, ECHILD, "the sidecar did not start");
    return sidecar;
}

/* Returns 0, or why it cannot run. */
static int check_program(const char *path) {
    struct stat file;
    if (stat(path, &file) != 0)
        return errno;
    return S_ISREG(file.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

/* Looks for the command as execvp does. Returns 0, or why it cannot run. */
static int find_program(const char *command, char path[PATH_MAX]) {
    if (strchr(command, '/'))
        return snprintf(path, PATH_MAX, "%s", command) < PATH_MAX ? check_program(path) : ENAMETOOLONG;
    int cause = ENOENT;
    for (const char *folder = getenv("PATH") ?: "/bin:/usr/bin", *end;; folder = end + 1) {
        end = strchrnul(folder, ':');
        snprintf(path, PATH_MAX, "%.*s%s%s", (int)(end - folder), folder, end == folder ? "" : "/", command);
        int failure = check_program(path);
        if (failure == 0)
            return 0;
        if (failure == EACCES) /* it says more than the other folders' ENOENT */
            cause = failure;
        if (!*end)
            return cause;
    }
}

static int cannot_run(const char *command, int cause) {
    log_error("cannot run %s: %s", command, strerror(cause));
    return cause == ENOENT ? NOT_FOUND : CANNOT_RUN;
}

/* As the webhook has it: the agent in LD_PRELOAD, and the launcher in front unless there is a pprof port. */
__attribute__((noreturn)) static void become(char **command, const char *volume, bool launched) {
    char agent[PATH_MAX], launcher[PATH_MAX];
    snprintf(agent, sizeof agent, "%s/" VOLUME_CONTAINERS_FOLDER "/" RUN_CONTAINER "/" AGENT_FILE, volume);
    snprintf(launcher, sizeof launcher, "%s/" VOLUME_CONTAINERS_FOLDER "/" RUN_CONTAINER "/" LAUNCHER_FILE, volume);
    const char *own = getenv(PRELOAD_VARIABLE);
    char *libraries = malloc(strlen(own ?: "") + sizeof agent + 1);
    if (libraries) {
        preload_list_add(libraries, own, agent);
        setenv(PRELOAD_VARIABLE, libraries, 1);
    }
    if (launched)
        *--command = launcher; /* in place of an argument that has been read */
    execvp(command[0], command);
    _exit(cannot_run(command[0], errno));
}

static bool has_ended(pid_t child) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

/* Returns its pid, or -1. It is left unreaped, so that the sidecar can still read its name and its CPU time. */
static pid_t run_command(char **command, const char *volume, bool launched, sighandler_t on_child, bool *was_stopped) {
    static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH, SIGALRM, SIGCHLD};
    sigset_t watched, before;
    sigemptyset(&watched);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++)
        sigaddset(&watched, passed_on[i]);
    sigprocmask(SIG_BLOCK, &watched, &before);
    pid_t child = fork();
    if (child == 0) {
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &before, NULL);
        become(command, volume, launched);
    }
    if (child < 0)
        cannot_run(command[0], errno);
    while (child > 0 && !has_ended(child)) {
        siginfo_t info;
        if (sigwaitinfo(&watched, &info) <= 0 || info.si_signo == SIGCHLD)
            continue;
        *was_stopped |= info.si_signo == SIGINT || info.si_signo == SIGTERM || info.si_signo == SIGQUIT;
        bool is_from_terminal = info.si_code == SI_KERNEL; /* so it has reached the command already */
        if (!is_from_terminal)
            kill(child, info.si_signo);
    }
    return child;
}

static int profile(const struct run_request *request, char **command) {
    AUTO(remove_volume) struct buffer top = {0};
    AUTO(buffer_release) struct buffer volume = {0};
    AUTO(buffer_release) struct buffer settings = {0};
    struct error err;
    char program[PATH_MAX];
    int cause = find_program(command[0], program);
    if (cause)
        return W_EXITCODE(cannot_run(command[0], cause), 0);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    pid_t sidecar = -1;
    if (make_volume(&top, &volume, &err) && run_settings_write(request, volume.data, &settings, &err))
        sidecar = start_sidecar(settings.data, volume.data, &err);
    if (sidecar < 0) {
        log_error("%s", err.text);
        return W_EXITCODE(EXIT_BAD_INPUT, 0);
    }
    int status = W_EXITCODE(EXIT_BAD_INPUT, 0);
    pid_t child = -1;
    bool was_stopped = false;
    unsigned whole_run_types = run_request_whole_run_types(request);
    if (run_files_remove_old(request->out, whole_run_types, &err)) {
        status = W_EXITCODE(CANNOT_RUN, 0);
        child = run_command(command, volume.data, !request->pprof_port, on_child, &was_stopped);
    } else {
        log_error("%s", err.text);
    }
    kill(sidecar, SIGTERM);
    waitpid(sidecar, NULL, 0);
    if (child > 0)
        waitpid(child, &status, 0);
    if (status == 0 && !was_stopped && !run_files_mark_whole_job(request->out, whole_run_types, &err))
        log_warning("%s", err.text);
    return status;
}

int command_run(int argc, char **argv) {
    struct run_request request = {0};
    char **command = argv + run_request_parse(argc, argv, &request);
    int status = profile(&request, command);
    return WIFSIGNALED(status) ? KILLED_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}
