#include "agent/launcher/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/core/enroll.h"

enum {
    FIELD_OF_STATE = 3,
    FIELD_OF_PARENT,
    FIELD_OF_FLAGS = 9,
    FIELD_OF_THREADS = 20,
    FIELD_OF_START = 22,
    FIELD_OF_STACK = 28,
    FIELD_OF_ARGUMENTS = 48,
};

struct proc_path proc_path(pid_t pid, const char *file) {
    struct proc_path path;
    format_number(path.text, "/proc/", (unsigned)pid, file);
    return path;
}

bool proc_read(const char *path, char *text, size_t size) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    if (fd >= 0)
        close(fd);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool proc_has_entry(pid_t pid, const char *file, char separator, bool (*test)(const char *entry)) {
    FILE *entries = fopen(proc_path(pid, file).text, "re");
    char *entry = NULL;
    bool is_found = false;
    for (size_t size = 0; entries && !is_found && getdelim(&entry, &size, separator, entries) > 0;)
        is_found = test(entry);
    free(entry);
    if (entries)
        fclose(entries);
    return is_found;
}

bool proc_is_same_file(const char *one, const char *other) {
    struct stat first, second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* `state` is the field of that name. */
static uint64_t number_in_field(const char *state, int number) {
    for (int at = FIELD_OF_STATE; state && at < number; at++)
        state = strchr(state + 1, ' ');
    return state ? strtoull(state, NULL, 10) : 0;
}

enum { FLAG_OF_FORK = 0x40 }; /* PF_FORKNOEXEC */

bool proc_read_status(pid_t pid, struct proc_status *status) {
    char text[1024]; /* "ID (NAME) STATE ...", and the name may hold anything */
    proc_read(proc_path(pid, "/stat").text, text, sizeof text);
    const char *name = strchr(text, '('), *name_end = strrchr(text, ')');
    if (!name || !name_end || name_end[1] != ' ')
        return false;
    const char *state = name_end + strlen(") ");
    *status = (struct proc_status){.is_zombie = *state == 'Z' && number_in_field(state, FIELD_OF_THREADS) <= 1,
                                   .is_fork = number_in_field(state, FIELD_OF_FLAGS) & FLAG_OF_FORK,
                                   .parent = (pid_t)number_in_field(state, FIELD_OF_PARENT),
                                   .started = number_in_field(state, FIELD_OF_START),
                                   .stack_start = number_in_field(state, FIELD_OF_STACK),
                                   .arguments_start = number_in_field(state, FIELD_OF_ARGUMENTS),
                                   .arguments_end = number_in_field(state, FIELD_OF_ARGUMENTS + 1)};
    snprintf(status->name, sizeof status->name, "%.*s", (int)(name_end - name - 1), name + 1);
    return true;
}

/* The line has the real, the effective and the saved one. */
static bool read_one_id(const char *status, const char *label, unsigned *id) {
    char *at = strstr(status, label);
    if (!at)
        return false;
    *id = strtoul(at + strlen(label), &at, 10);
    unsigned effective = strtoul(at, &at, 10), saved = strtoul(at, &at, 10);
    return effective == *id && saved == *id;
}

bool proc_read_owner(pid_t pid, uid_t *user, gid_t *group) {
    char status[1024];
    return proc_read(proc_path(pid, "/status").text, status, sizeof status) && read_one_id(status, "\nUid:", user) &&
           read_one_id(status, "\nGid:", group);
}

bool yama_wants_a_named_tracer(void) {
    char scope[2];
    return proc_read("/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope) && scope[0] == '1';
}
