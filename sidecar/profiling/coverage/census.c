#include "sidecar/profiling/coverage/census.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"

enum { MAX_NAMES_LISTED = 32768 };

static double seconds_of(uint64_t ticks) {
    return (double)ticks / (double)sysconf(_SC_CLK_TCK);
}

struct sighting *census_find(const struct census *census, uint32_t pid) {
    uint32_t index = table_find(&census->sightings, &pid, sizeof pid);
    return index == TABLE_NONE ? NULL : census_at(census, index);
}

/* ---- Looking ---- */

static struct sighting *note(struct census *census, uint32_t pid, const struct proc_stat *stat) {
    uint32_t index = table_add(&census->sightings, &pid, sizeof pid, NULL);
    if (index == TABLE_NONE)
        return NULL;
    struct sighting *sighting = census_at(census, index);
    if (!sighting->looks || sighting->stat.start_ticks != stat->start_ticks) {
        census->stray_sampled += sighting->sampled; /* of an earlier process with this pid */
        bool is_elder = stat->start_ticks < census->start_ticks;
        *sighting = (struct sighting){
            .pid = pid, .is_elder = is_elder, .used_before = is_elder ? seconds_of(stat->cpu_ticks) : 0};
    }
    sighting->stat = *stat;
    sighting->used = MAX(seconds_of(stat->cpu_ticks) - sighting->used_before, 0);
    sighting->is_present = true;
    sighting->looks++;
    return sighting;
}

static bool has_room(const struct census *census) {
    return census->sightings.count < CENSUS_MAX_PROCESSES;
}

static void look_again(struct census *census, const struct scope *scope, struct sighting *sighting) {
    struct proc_stat stat;
    bool is_there = sighting->is_present && scope_read_stat(scope, sighting->pid, &stat);
    sighting->is_present = false;
    if (is_there && (stat.start_ticks == sighting->stat.start_ticks || scope_holds(scope, sighting->pid)))
        note(census, sighting->pid, &stat);
}

static bool is_known(const struct census *census, uint32_t pid) {
    const struct sighting *sighting = census_find(census, pid);
    return sighting ? sighting->is_present : table_find(&census->strangers, &pid, sizeof pid) != TABLE_NONE;
}

/* The samples of a newcomer that has already ended were counted as strays. But `podprof run` leaves its command
 * unreaped just so that it is found, and census_credit looks for that one. */
static bool is_worth_noting(const struct census *census, const struct scope *scope, const struct proc_stat *stat) {
    bool is_command = scope->kind == SCOPE_RUN && stat->parent == scope->run_pid;
    return !proc_stat_has_ended(stat) || stat->start_ticks < census->start_ticks || is_command;
}

static void look_for_new(struct census *census, const struct scope *scope) {
    int fd = scope->kind == SCOPE_CLOSED ? -1 : openat(scope->proc_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        release_fd(&fd);
        return;
    }
    const struct dirent *entry;
    for (int listed = 0, asked = 0;
         listed < MAX_NAMES_LISTED && asked < CENSUS_MAX_NEW_IN_LOOK && has_room(census) && (entry = readdir(listing));
         listed++) {
        uint32_t pid = (uint32_t)strtoul(entry->d_name, NULL, 10);
        if (!pid || is_known(census, pid))
            continue;
        asked++;
        struct proc_stat stat;
        if (!scope_holds(scope, pid)) {
            if (census->strangers.count < CENSUS_MAX_STRANGERS)
                table_add(&census->strangers, &pid, sizeof pid, NULL);
        } else if (scope_read_stat(scope, pid, &stat) && is_worth_noting(census, scope, &stat)) {
            note(census, pid, &stat);
        }
    }
    closedir(listing);
}

static void look_at_processes(struct census *census, const struct scope *scope) {
    for (uint32_t i = 0; i < census->sightings.count; i++)
        look_again(census, scope, census_at(census, i));
    look_for_new(census, scope);
}

/* With no cgroup to ask: the time of a process that has ended passes to the parent that waits for it. Parents are read
 * before their children, so a child that ends meanwhile is missed, and not counted twice. */
static double add_up_family(const struct census *census, uint64_t reaped_ticks) {
    uint64_t ticks = reaped_ticks;
    for (uint32_t i = 0; i < census->sightings.count; i++) {
        const struct sighting *sighting = census_at(census, i);
        ticks += sighting->is_present ? sighting->stat.cpu_ticks + sighting->stat.children_ticks : 0;
    }
    return seconds_of(ticks);
}

/* The total is read after the first look and before each later one, so that a slow look can only make it too small. */
void census_begin(struct census *census, const struct scope *scope, int64_t since) {
    *census = (struct census){.sightings.value_size = sizeof(struct sighting),
                              .start_ticks = (uint64_t)(since / (SECOND / sysconf(_SC_CLK_TCK)))};
    look_for_new(census, scope);
    if (scope->kind != SCOPE_RUN) {
        census->has_total = scope_read_usage(scope, &census->usage_before);
        return;
    }
    /* A child that ended just now may be in neither reading. The larger sum is the one that has it. */
    struct proc_stat run;
    for (int reading = 0; reading < 2 && scope_read_stat(scope, scope->run_pid, &run); reading++) {
        census->has_total = true;
        census->usage_before = MAX(census->usage_before, add_up_family(census, run.children_ticks));
        if (reading == 0)
            look_at_processes(census, scope);
    }
}

void census_look(struct census *census, const struct scope *scope) {
    struct proc_stat run = {0};
    double usage = 0;
    bool is_run = scope->kind == SCOPE_RUN;
    bool is_read = is_run ? scope_read_stat(scope, scope->run_pid, &run) : scope_read_usage(scope, &usage);
    look_at_processes(census, scope);
    if (is_read && census->has_total)
        census->total =
            MAX(census->total, (is_run ? add_up_family(census, run.children_ticks) : usage) - census->usage_before);
}

/* ---- Registered processes ---- */

static bool started_together(const struct proc_stat *stat, const struct credit *credit) {
    return !credit->start_ticks || stat->start_ticks == credit->start_ticks;
}

/* In a pid namespace that the app has made, a process knows itself by another number. */
static struct sighting *find_by_inner_pid(const struct census *census, const struct scope *scope,
                                          const struct credit *credit, const struct sighting *except) {
    for (uint32_t i = 0; credit->start_ticks && i < census->sightings.count; i++) {
        struct sighting *sighting = census_at(census, i);
        if (sighting == except || sighting->has_agent || sighting->stat.start_ticks != credit->start_ticks)
            continue;
        uint32_t inside = scope_pid_inside(scope, sighting->pid);
        if (inside ? inside == credit->pid : strcmp(sighting->stat.name, credit->name) == 0)
            return sighting;
    }
    return NULL;
}

static struct sighting *find_credited(struct census *census, const struct scope *scope, const struct credit *credit) {
    struct sighting *sighting = census_find(census, credit->pid);
    if (sighting && started_together(&sighting->stat, credit)) {
        /* The first process of a container and that of a namespace inside it are both 1, and can start in one tick. */
        bool may_be_another = sighting->has_agent || strcmp(sighting->stat.name, credit->name) != 0;
        return (may_be_another ? find_by_inner_pid(census, scope, credit, sighting) : NULL) ?: sighting;
    }
    /* If it is still there, as after an exec, a later look would find it with all of this program's time. */
    struct proc_stat stat;
    if (credit->fate != PROCESS_RUNS && has_room(census) && scope_read_stat(scope, credit->pid, &stat) &&
        started_together(&stat, credit) && is_worth_noting(census, scope, &stat) && scope_holds(scope, credit->pid))
        return note(census, credit->pid, &stat);
    return find_by_inner_pid(census, scope, credit, NULL);
}

void census_credit(struct census *census, const struct scope *scope, const struct credit *credit) {
    struct sighting *sighting = find_credited(census, scope, credit);
    if (!sighting) {
        census->stray_sampled += credit->sampled;
        census->stray_elders += credit->start_ticks && credit->start_ticks < census->start_ticks;
        return;
    }
    sighting->sampled += credit->sampled;
    bool was_replaced = credit->fate == PROCESS_REPLACED ||
                        (credit->fate == PROCESS_VANISHED && strcmp(sighting->stat.name, credit->name) != 0);
    sighting->has_agent |= credit->gives_samples && !was_replaced;
    sighting->has_declined |= !credit->gives_samples && !was_replaced;
}

void census_release(struct census *census) {
    table_release(&census->sightings);
    table_release(&census->strangers);
    *census = (struct census){0};
}
