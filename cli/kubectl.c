#include "cli/kubectl.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/file.h"
#include "webhook/decisions/admission/review.h"

enum { MAX_COMPLAINT_BYTES = 1024 * 1024, FIXED_ARGUMENTS = 6 };

static int reap(pid_t pid) {
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
    }
    return status;
}

void kubectl_stop(pid_t pid) {
    if (pid > 0 && kill(pid, SIGTERM) == 0)
        reap(pid);
}

static bool fill_argv(const struct kubectl *kubectl, const char *const *arguments, const char **argv) {
    *argv++ = "kubectl";
    if (kubectl->context) {
        *argv++ = "--context";
        *argv++ = kubectl->context;
    }
    if (kubectl->kubeconfig) {
        *argv++ = "--kubeconfig";
        *argv++ = kubectl->kubeconfig;
    }
    for (size_t i = 0; arguments[i]; i++) {
        if (i == KUBECTL_MAX_ARGUMENTS)
            return false;
        *argv++ = arguments[i];
    }
    return true;
}

/* A stream of -1 is inherited. Not posix_spawn, which cannot tie the child's life to ours. */
static pid_t spawn(const struct kubectl *kubectl, const char *const *arguments, const int streams[3],
                   struct error *err) {
    const char *argv[KUBECTL_MAX_ARGUMENTS + FIXED_ARGUMENTS] = {0};
    int report[2]; /* carries the errno of a failed exec; one that works closes it */
    if (!fill_argv(kubectl, arguments, argv)) {
        error_set(err, E2BIG, "more than %d arguments for kubectl", KUBECTL_MAX_ARGUMENTS);
        return -1;
    }
    if (pipe2(report, O_CLOEXEC) < 0) {
        error_errno(err, "start kubectl");
        return -1;
    }
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        for (int fd = 0; fd < 3; fd++)
            if (streams[fd] >= 0)
                dup2(streams[fd], fd);
        execvp(argv[0], (char *const *)argv);
        int cause = errno;
        bool is_reported = write(report[1], &cause, sizeof cause) >= 0;
        _exit(is_reported ? 127 : 126);
    }
    int cause = errno;
    close(report[1]);
    if (pid > 0 && read(report[0], &cause, sizeof cause) > 0) {
        reap(pid);
        pid = -1;
    }
    close(report[0]);
    if (pid < 0)
        error_set(err, ENOEXEC, "cannot run kubectl, which must be on PATH: %s", strerror(cause));
    return pid;
}

static pid_t spawn_piped(const struct kubectl *kubectl, const char *const *arguments, int input, int *output,
                         int complaints, struct error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0) {
        error_errno(err, "start kubectl");
        return -1;
    }
    pid_t pid = spawn(kubectl, arguments, (int[]){input, ends[1], complaints}, err);
    close(ends[1]);
    if (pid < 0)
        close(ends[0]);
    else
        *output = ends[0];
    return pid;
}

pid_t kubectl_start(const struct kubectl *kubectl, const char *const *arguments, int *output, struct error *err) {
    return spawn_piped(kubectl, arguments, -1, output, -1, err);
}

/* kubectl's verdict comes after its warnings and its library's log lines, such as "E1225 08:00:00...". */
static const char *skip_preamble(const char *text) {
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        bool log_line = strchr("IWE", *text) && strspn(text + 1, "0123456789") == 4;
        if (!log_line && strncmp(text, "Warning:", strlen("Warning:")) != 0)
            break;
    }
    return text;
}

/* A command on several objects complains of each. Gives the first complaint that is not about a missing one, or NULL.
 * Other lines may come from a credential plugin. */
static const char *worse_than_missing(const char *text) {
    static const char *const starts[] = {"Error from server", "error: ", "Unable to connect", "The connection to"};
    for (const char *line = text, *end; *line; line = end + (*end == '\n')) {
        end = strchrnul(line, '\n');
        for (size_t i = 0; i < COUNT_OF(starts); i++)
            if (strncmp(line, starts[i], strlen(starts[i])) == 0 &&
                !memmem(line, (size_t)(end - line), "(NotFound)", strlen("(NotFound)")))
                return line;
    }
    return NULL;
}

static bool explain_failure(int complaints, int status, struct error *err) {
    AUTO(buffer_release) struct buffer said = {0};
    if (lseek(complaints, 0, SEEK_SET) < 0 || !file_read_fd(complaints, MAX_COMPLAINT_BYTES, &said, err))
        buffer_clear(&said);
    while (said.length && said.data[said.length - 1] == '\n')
        said.data[--said.length] = '\0';
    if (!said.length)
        return error_set(err, EIO, "kubectl failed without a message (wait status %d)", status);
    const char *text = skip_preamble(buffer_text(&said));
    if (strstr(text, "(NotFound)")) {
        const char *worse = worse_than_missing(text);
        if (!worse)
            return error_set(err, ENOENT, "%s", text);
        text = worse;
    }
    return error_set(err, strstr(text, "(Forbidden)") ? EACCES : EIO, "%s", text);
}

bool kubectl_run(const struct kubectl *kubectl, const char *const *arguments, const char *input, struct buffer *out,
                 struct error *err) {
    /* Files in memory for stdin and stderr leave one pipe to read, so nothing can deadlock. */
    AUTO(release_fd) int source = input ? memfd_create("kubectl-stdin", MFD_CLOEXEC) : -1;
    AUTO(release_fd) int complaints = memfd_create("kubectl-stderr", MFD_CLOEXEC);
    if (complaints < 0 || (input && source < 0))
        return error_errno(err, "start kubectl");
    if (input && (!file_write_fd(source, input, strlen(input), err) || lseek(source, 0, SEEK_SET) < 0))
        return error_errno(err, "pass input to kubectl");

    AUTO(release_fd) int output = -1;
    AUTO(buffer_release) struct buffer unwanted = {0};
    pid_t pid = spawn_piped(kubectl, arguments, source, &output, complaints, err);
    if (pid < 0)
        return false;
    if (!file_read_fd(output, KUBECTL_MAX_OUTPUT_BYTES, out ? out : &unwanted, err)) {
        kubectl_stop(pid);
        return error_wrap(err, "read kubectl's output");
    }
    int status = reap(pid);
    return status == 0 || explain_failure(complaints, status, err);
}

cJSON *kubectl_json(const struct kubectl *kubectl, const char *const *arguments, const char *input, struct error *err) {
    AUTO(buffer_release) struct buffer out = {0};
    if (!kubectl_run(kubectl, arguments, input, &out, err))
        return NULL;
    cJSON *json = review_parse_json(buffer_text(&out), out.length, err);
    if (!json)
        error_wrap(err, "kubectl's output");
    return json;
}
