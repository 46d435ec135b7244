/* census.h: what each of a container's processes, and all of them together, have used of the CPU since some moment,
 * and how much of that their samples carry. It learns by looking now and then, so it misses short-lived processes:
 * their time is only in the total. Times are in seconds. */
#pragma once

#include "common/table.h"
#include "sidecar/profiling/coverage/scope.h"

enum {
    CENSUS_MAX_PROCESSES = 1024,  /* of the container; the time of any more is only in the total */
    CENSUS_MAX_STRANGERS = 8192,  /* other containers' processes that are remembered as such */
    CENSUS_MAX_NEW_IN_LOOK = 4096 /* processes of which one look asks whose they are */
};

struct sighting {
    struct proc_stat stat; /* the latest */
    uint32_t pid;
    double used_before, used, sampled;
    unsigned looks;    /* that found it */
    bool is_present;   /* at the last look */
    bool is_elder;     /* it was running before the census began */
    bool has_agent;    /* the program that it ran last could give samples */
    bool has_declined; /* that program registered only to say why it cannot */
};

/* Start from {0}. */
struct census {
    struct table sightings; /* by pid */
    bool has_total;
    double total;
    double stray_sampled;  /* by processes that no look found */
    unsigned stray_elders; /* how many of those were elders */
    /* private */
    struct table strangers;
    uint64_t start_ticks;
    double usage_before;
};

/* A registered process's part in the census. */
struct credit {
    uint32_t pid;
    uint64_t start_ticks; /* 0 if not known */
    const char *name;
    double sampled;
    bool gives_samples;
    enum { PROCESS_RUNS, PROCESS_EXITED, PROCESS_REPLACED, PROCESS_VANISHED /* killed, or replaced unnoticed */ } fate;
};

/* Takes the first look. What started after `since`, by CLOCK_BOOTTIME, counts from its own start. */
void census_begin(struct census *census, const struct scope *scope, int64_t since);
void census_look(struct census *census, const struct scope *scope);
/* Once for each registered program: when it goes, or else after the last look. */
void census_credit(struct census *census, const struct scope *scope, const struct credit *credit);
void census_release(struct census *census);

static inline struct sighting *census_at(const struct census *census, uint32_t index) {
    return table_value(&census->sightings, index);
}
/* NULL if it was not seen. */
struct sighting *census_find(const struct census *census, uint32_t pid);
