#include "agent/launcher/family.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "agent/launcher/app.h"
#include "agent/launcher/proc.h"

#define SETTLING_NS INT64_C(20000000)
#define PAUSE_IN_WINDOW_NS INT64_C(100000000)
#define PAUSE_OUTSIDE_NS INT64_C(2000000000)
#define LONGEST_PAUSE_NS INT64_C(30000000000)
enum { SHARE_IN_WINDOW = 1000, SHARE_OUTSIDE = 20000 }; /* looking may take one part in this many of a core */

/* The last field of /proc/loadavg. */
static pid_t newest_id(void) {
    char text[128];
    const char *last = proc_read("/proc/loadavg", text, sizeof text) ? strrchr(text, ' ') : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

void family_start(struct family *family, pid_t head) {
    *family = (struct family){.members = {head}, .count = 1, .examined_to = getpid(), .noticed_to = getpid()};
}

/* Ids start again from the bottom when they run out. */
static bool is_due(const struct family *family, pid_t pid) {
    bool is_after = pid > family->examined_to, is_before = pid <= family->noticed_to;
    return family->examined_to < family->noticed_to ? is_after && is_before : is_after || is_before;
}

static bool is_member(const struct family *family, pid_t pid) {
    for (size_t i = 0; i < family->count; i++)
        if (family->members[i] == pid)
            return true;
    return false;
}

static void drop_ended(struct family *family) {
    for (size_t i = family->count; i-- > 1;)
        if (kill(family->members[i], 0) != 0 && errno == ESRCH)
            family->members[i] = family->members[--family->count];
}

static void examine_new(struct family *family, bool (*adopt)(pid_t pid)) {
    DIR *folder = opendir("/proc");
    if (!folder)
        return;
    drop_ended(family);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct proc_status status;
        bool is_new_child = pid > 0 && pid != getpid() && is_due(family, pid) && !is_member(family, pid) &&
                            proc_read_status(pid, &status) && !status.is_zombie && is_member(family, status.parent);
        if (is_new_child && adopt(pid) && family->count < FAMILY_MAX_MEMBERS)
            family->members[family->count++] = pid;
    }
    closedir(folder);
}

static bool has_news(const struct family *family) {
    return family->examined_to != family->noticed_to;
}

int64_t family_time_to_look(const struct family *family, bool is_in_window) {
    int64_t quiet_pause = is_in_window ? PAUSE_IN_WINDOW_NS : PAUSE_OUTSIDE_NS;
    int64_t affordable = MIN(family->look_cost * (is_in_window ? SHARE_IN_WINDOW : SHARE_OUTSIDE), LONGEST_PAUSE_NS);
    return family->looked_at + MAX(has_news(family) ? SETTLING_NS : quiet_pause, affordable) -
           clock_now(CLOCK_MONOTONIC);
}

void family_look(struct family *family, bool (*adopt)(pid_t pid)) {
    int64_t before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    bool had_news = has_news(family);
    if (had_news)
        examine_new(family, adopt);
    family->examined_to = family->noticed_to;
    family->noticed_to = newest_id() ?: family->examined_to;
    family->look_cost = had_news ? clock_now(CLOCK_THREAD_CPUTIME_ID) - before : 0;
    family->looked_at = clock_now(CLOCK_MONOTONIC);
}
