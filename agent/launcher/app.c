#include "agent/launcher/app.h"

#include <fcntl.h>
#include <string.h>

#include "agent/exec/environment.h"
#include "contract/pod.h"

static bool names_agent(const char *entry) {
    return strstr(entry, "/" AGENT_FILE);
}

static bool preloads_agent(const char *entry) {
    return names_agent(entry_value(entry, PRELOAD_VARIABLE) ?: "");
}

/* Its environment tells before the loader has got that far, and its mappings after it has overwritten that. */
static bool has_agent(pid_t pid) {
    struct proc_path program = proc_path(pid, "/exe");
    enum program_kind kind = program_examine(AT_FDCWD, program.text);
    if (kind == PROGRAM_GO)
        return false;
    bool has_or_will = proc_has_entry(pid, "/maps", '\n', names_agent) ||
                       (kind == PROGRAM_DYNAMIC && proc_has_entry(pid, "/environ", '\0', preloads_agent));
    return has_or_will && !go_program_is_at(program.text);
}

bool process_is_not_ours_to_sample(pid_t pid) {
    struct proc_path mounts = proc_path(pid, "/ns/mnt");
    bool is_elsewhere = access(mounts.text, F_OK) == 0 && !proc_is_same_file(mounts.text, "/proc/self/ns/mnt");
    return is_elsewhere || proc_has_entry(pid, "/environ", '\0', entry_disables) || has_agent(pid);
}

void app_close(struct app *app) {
    if (app->memory >= 0)
        close(app->memory);
    app->memory = -1;
    go_program_close(&app->go);
}

/* The memory first: if an exec comes between the two, that shows it. */
int app_open(struct app *app) {
    app_close(app);
    struct proc_path program = proc_path(app->pid, "/exe");
    bool was_fork = proc_read_status(app->pid, &app->status) && app->status.is_fork;
    app->memory = open(proc_path(app->pid, "/mem").text, O_RDONLY);
    int failure = app->memory < 0 ? errno : 0;
    if (!proc_read_status(app->pid, &app->status) || proc_is_same_file(program.text, "/proc/self/exe"))
        return ESRCH;
    int not_go = go_program_open(&app->go, program.text);
    if (not_go && not_go != ENOEXEC)
        return not_go;
    if (was_fork && !not_go) /* it may be on its parent's memory, where its exec would not show */
        return ESRCH;
    app->kind = program_examine(AT_FDCWD, program.text);
    return app->kind == PROGRAM_FOREIGN ? ENOEXEC : failure;
}

/* The descriptor belongs to one program's memory, and reads as empty after an exec. */
bool app_has_execd(const struct app *app) {
    char byte;
    return app->memory >= 0 && pread(app->memory, &byte, 1, 0) == 0;
}
