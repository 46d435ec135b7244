#include "collector/symbols/symbolizer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "collector/symbols/shortage.h"
#include "common/clock.h"
#include "common/file.h"

enum { STOP_CHECK_MILLISECONDS = 100, READ_BYTES = 64 * 1024, MAX_OUTPUT_BYTES = 2 * SYMBOLIZER_MAX_ANSWER_BYTES };

/* It leads a process group, which it cannot leave, so that its children can be ended with it. */
static bool spawn(const struct symbolizer_job *job, int input, int output, pid_t *pid, struct error *err) {
    AUTO(buffer_release) struct buffer program = {0};
    if (!file_beside_program(SYMBOLIZER_PROGRAM, &program, err))
        return false;
    const char *argv[] = {program.data, job->arguments[0], job->arguments[1], job->arguments[2], NULL};
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    errno = posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO)
        ?: posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO)
        ?: posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0)
        ?: posix_spawn_file_actions_adddup2(&files, job->file >= 0 ? job->file : STDERR_FILENO, SYMBOLIZER_FILE_FD)
        ?: posix_spawn_file_actions_addclosefrom_np(&files, SYMBOLIZER_FILE_FD + 1)
        ?: posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP)
        ?: posix_spawn(pid, program.data, &files, &attributes, (char *const *)argv, job->environment ?: (char *[]){NULL});
    bool has_started = errno == 0 || error_set(err, is_shortage(errno) ? EAGAIN : EIO, "cannot start %s: %s",
                                               program.data, strerror(errno));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return has_started;
}

static bool has_exited(pid_t pid) {
    siginfo_t child = {0};
    return waitid(P_PID, (id_t)pid, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid;
}

static bool may_go_on(const struct symbolizer_job *job, int64_t started, struct error *err) {
    if (job->stop && *job->stop)
        return error_set(err, EAGAIN, "the collector is shutting down");
    return clock_steady() - started < job->seconds * SECOND ||
           error_set(err, ETIMEDOUT, "it takes more than the limit of %u seconds", job->seconds);
}

/* Returns once the process has exited, and leaves it to be reaped. */
static bool read_output(const struct symbolizer_job *job, pid_t pid, int fd, struct buffer *out, struct error *err) {
    int64_t started = clock_steady();
    for (ssize_t count = -1; count != 0;) {
        if (!may_go_on(job, started, err))
            return false;
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, STOP_CHECK_MILLISECONDS) <= 0)
            continue;
        if (!buffer_reserve(out, READ_BYTES))
            return error_no_memory(err);
        if ((count = read(fd, out->data + out->length, READ_BYTES)) > 0)
            buffer_commit(out, (size_t)count);
        if (out->length > MAX_OUTPUT_BYTES)
            return error_set(err, EIO, "its reader says more than the limit of %d bytes", MAX_OUTPUT_BYTES);
    }
    for (; !has_exited(pid); poll(NULL, 0, 1))
        if (!may_go_on(job, started, err))
            return false;
    return true;
}

/* In a container the collector is the first process, and so inherits the orphans. */
static int end_group(pid_t leader) {
    int status = -1;
    kill(-leader, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(leader, &status, 0));
    while (TEMP_FAILURE_RETRY(waitpid(-leader, NULL, 0)) > 0)
        continue;
    return status;
}

static bool judge(int status, const char *printed, struct error *err) {
    if (WIFSIGNALED(status))
        return error_set(err, EIO, "its reader ended with SIG%s", sigabbrev_np(WTERMSIG(status)) ?: "NAL");
    switch (WEXITSTATUS(status)) {
    case 0:
        return true;
    case SYMBOLIZER_BAD_FILE:
        return error_set(err, EINVAL, "%.300s", printed);
    case SYMBOLIZER_NOT_FOUND:
        return error_set(err, ENOENT, "%.300s", printed);
    case SYMBOLIZER_FAILED:
        return error_set(err, EIO, "%.300s", printed);
    default:
        return error_set(err, EIO, SYMBOLIZER_PROGRAM " ended with status %d", WEXITSTATUS(status));
    }
}

bool symbolizer_run(const struct symbolizer_job *job, struct buffer *out, struct error *err) {
    AUTO(release_fd) int input = memfd_create("addresses", MFD_CLOEXEC);
    int ends[2];
    if (input < 0 || pwrite(input, job->input ?: "", job->input_size, 0) != (ssize_t)job->input_size ||
        pipe2(ends, O_CLOEXEC) != 0)
        return error_set(err, EAGAIN, "cannot start " SYMBOLIZER_PROGRAM ": %s", strerror(errno));
    AUTO(release_fd) int output = ends[0];
    pid_t pid = 0;
    bool has_started = spawn(job, input, ends[1], &pid, err);
    close(ends[1]);
    if (!has_started)
        return false;
    bool is_read = read_output(job, pid, output, out, err);
    int status = end_group(pid);
    return is_read && judge(status, buffer_text(out), err);
}

bool symbolizer_inspect(int fd, struct debug_contents *out, struct error *err) {
    AUTO(buffer_release) struct buffer printed = {0};
    const struct symbolizer_job job = {.arguments = {"inspect"}, .file = fd, .seconds = SYMBOLIZER_SECONDS};
    if (!symbolizer_run(&job, &printed, err))
        return false;
    const char *text = buffer_text(&printed);
    size_t length = strspn(text, "0123456789abcdef");
    if (length == 0 || length >= sizeof out->build_id)
        return error_set(err, EIO, "its reader gave no build id");
    *out = (struct debug_contents){.has_lines = strcmp(text + length, " 1") == 0};
    memcpy(out->build_id, text, length);
    return true;
}
