#include "agent/launcher/family.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "agent/launcher/app.h"
#include "agent/launcher/proc.h"

#define SETTLING_NS INT64_C(20000000)
#define REAL_WORK_NS INT64_C(10000000)
#define PAUSE_IN_WINDOW_NS INT64_C(100000000)
#define PAUSE_OUTSIDE_NS INT64_C(2000000000)
#define BURST_NS INT64_C(3000000) /* of looking that a window may owe, so that a new program is reached at once */
#define LONGEST_PAUSE_NS INT64_C(30000000000)
enum { SHARE_IN_WINDOW = 1000, SHARE_OUTSIDE = 20000 }; /* looking may take one part in this many of a core */

/* The last field of /proc/loadavg. */
static pid_t newest_id(void) {
    char text[128];
    const char *last = proc_read("/proc/loadavg", text, sizeof text) ? strrchr(text, ' ') : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

void family_start(struct family *family, pid_t head) {
    *family = (struct family){
        .members = {{head, .is_settled = true}}, .count = 1, .examined_to = getpid(), .noticed_to = getpid()};
}

/* Ids start again from the bottom when they run out. */
static bool is_due(const struct family *family, pid_t pid) {
    bool is_after = pid > family->examined_to, is_before = pid <= family->noticed_to;
    return family->examined_to < family->noticed_to ? is_after && is_before : is_after || is_before;
}

static bool is_member(const struct family *family, pid_t pid) {
    for (size_t i = 0; i < family->count; i++)
        if (family->members[i].pid == pid)
            return true;
    return false;
}

static bool is_helper(pid_t pid) {
    return proc_is_same_file(proc_path(pid, "/exe").text, "/proc/self/exe");
}

static void examine_new(struct family *family) {
    DIR *folder = opendir("/proc");
    if (!folder)
        return;
    for (const struct dirent *entry; family->count < FAMILY_MAX_MEMBERS && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct proc_status status;
        bool is_new_child = pid > 0 && is_due(family, pid) && !is_member(family, pid) &&
                            proc_read_status(pid, &status) && !status.is_zombie && is_member(family, status.parent);
        if (is_new_child && !is_helper(pid) && !process_is_not_ours_to_sample(pid))
            family->members[family->count++] = (struct member){.pid = pid};
    }
    closedir(folder);
}

/* Drops those that have ended. */
static void review_members(struct family *family, family_adopter *adopt, int64_t least_work) {
    for (size_t i = family->count; i-- > 1;) {
        struct member *member = &family->members[i];
        clockid_t clock;
        if (clock_getcpuclockid(member->pid, &clock) != 0)
            *member = family->members[--family->count];
        else if (!member->is_settled && clock_now(clock) >= least_work)
            member->is_settled = adopt(member->pid);
    }
}

static bool has_news(const struct family *family) {
    return family->examined_to != family->noticed_to;
}

static int64_t rest_to_pay_for_looks(const struct family *family, bool is_in_window) {
    int64_t rest = is_in_window ? (family->owed - BURST_NS) * SHARE_IN_WINDOW : family->look_cost * SHARE_OUTSIDE;
    return MIN(rest, LONGEST_PAUSE_NS);
}

int64_t family_time_to_look(const struct family *family, bool is_in_window) {
    int64_t quiet_pause = is_in_window ? PAUSE_IN_WINDOW_NS : PAUSE_OUTSIDE_NS;
    int64_t affordable = has_news(family) ? rest_to_pay_for_looks(family, is_in_window) : 0; /* else it is cheap */
    return family->looked_at + MAX(has_news(family) ? SETTLING_NS : quiet_pause, affordable) -
           clock_now(CLOCK_MONOTONIC);
}

void family_look(struct family *family, family_adopter *adopt) {
    int64_t before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    if (has_news(family))
        examine_new(family);
    family->examined_to = family->noticed_to;
    family->noticed_to = newest_id() ?: family->examined_to;
    family->look_cost = clock_now(CLOCK_THREAD_CPUTIME_ID) - before;
    review_members(family, adopt, REAL_WORK_NS);
    int64_t now = clock_now(CLOCK_MONOTONIC), paid = (now - family->looked_at) / SHARE_IN_WINDOW;
    family->owed = MAX(family->owed - paid, 0) + family->look_cost;
    family->looked_at = now;
}

void family_look_for_last_time(struct family *family, family_adopter *adopt) {
    family->noticed_to = newest_id() ?: family->noticed_to;
    if (has_news(family))
        examine_new(family);
    review_members(family, adopt, 0);
}
