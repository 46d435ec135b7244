#include "sidecar/profiling/coverage/shortfall.h"

#include <string.h>
#include <sys/param.h>

#include "contract/pod.h"
#include "contract/protocol.h"

#define PERIOD (CPU_PERIOD_NS / 1e9)
#define FIRST_PERIOD (5 * PERIOD) /* a thread's timer runs this slowly until its first signal in a window */
#define TICK 0.01                 /* /proc rounds each of a process's two times down to this */
#define LEAST_SHOWN 0.035
#define DEVIATIONS 4
/* Shares of a core under which a container is idle. Starting exec probes can take more than the first. */
#define IDLE_IF_LASTING 0.01
#define IDLE_IF_PASSING 0.2
enum { THREADS_IF_UNKNOWN = 64 };

/* At its worst, which is when every thread is short and its samples are independent. */
static double sampling_variance(double seconds, double elder_threads) {
    return seconds * PERIOD + MIN(seconds, elder_threads * FIRST_PERIOD) * FIRST_PERIOD;
}

static bool is_beyond_chance(double difference, double variance) {
    return difference > 0 && difference * difference > DEVIATIONS * DEVIATIONS * variance;
}

bool sighting_is_overhead(const struct sighting *sighting) {
    return strcmp(sighting->stat.name, LAUNCHER_FILE) == 0;
}

static double elder_threads(const struct sighting *sighting) {
    return sighting->is_elder ? sighting->stat.threads : 0;
}

/* With no agent there is no chance in it, but for the samples of a program that the process ran before. */
static double missing_from(const struct sighting *sighting) {
    double difference = sighting->used - sighting->sampled;
    double variance =
        sampling_variance(sighting->has_agent ? sighting->used : sighting->sampled, elder_threads(sighting));
    return is_beyond_chance(difference - (sighting->has_agent ? LEAST_SHOWN : 0), variance) ? difference : 0;
}

/* The time of processes that no look found, or that went on after the last look that did. */
static double missing_from_rest(const struct census *census) {
    double rest = census->total - census->stray_sampled, estimated = census->stray_sampled;
    double threads = (double)census->stray_elders * THREADS_IF_UNKNOWN, rounded_off = 0, rounding_variance = 0;
    for (uint32_t i = 0; i < census->sightings.count; i++) {
        const struct sighting *sighting = census_at(census, i);
        if (sighting->is_present || sighting_is_overhead(sighting)) {
            rest -= sighting->used;
            rounded_off += sighting->has_agent && !sighting->is_elder ? 2 * TICK : 0;
            rounding_variance += sighting->used > 0 ? TICK * TICK / 3 : 0;
        } else {
            rest -= sighting->sampled + missing_from(sighting);
            estimated += sighting->sampled;
            threads += sighting->has_agent ? elder_threads(sighting) : 0;
        }
    }
    double variance = sampling_variance(estimated + rest, threads) + rounding_variance;
    return is_beyond_chance(rest - rounded_off - LEAST_SHOWN, variance) ? rest : 0;
}

static void add_to_name(struct table *names, const struct sighting *sighting, double missing) {
    uint32_t id = table_add(names, sighting->stat.name, strlen(sighting->stat.name), NULL);
    if (id == TABLE_NONE)
        return;
    struct shortfall_part *part = table_value(names, id);
    memcpy(part->name, sighting->stat.name, sizeof part->name);
    if (missing > part->missing) {
        part->has_agent = sighting->has_agent;
        part->has_declined = sighting->has_declined;
    }
    part->missing += missing;
    part->lasting += sighting->looks > 1 ? missing : 0;
}

static int larger_first(const void *left, const void *right) {
    double a = ((const struct shortfall_part *)left)->missing, b = ((const struct shortfall_part *)right)->missing;
    return (a < b) - (a > b);
}

struct shortfall shortfall_of(const struct census *census) {
    AUTO(table_release) struct table names = {.value_size = sizeof(struct shortfall_part)};
    double overhead = 0, seen = 0;
    for (uint32_t i = 0; i < census->sightings.count; i++) {
        const struct sighting *sighting = census_at(census, i);
        *(sighting_is_overhead(sighting) ? &overhead : &seen) += sighting->used;
        if (!sighting_is_overhead(sighting) && missing_from(sighting) > 0)
            add_to_name(&names, sighting, missing_from(sighting));
    }
    struct shortfall_part parts[CENSUS_MAX_PROCESSES];
    size_t count = MIN(names.count, COUNT_OF(parts));
    for (uint32_t id = 0; id < count; id++)
        parts[id] = *(const struct shortfall_part *)table_value(&names, id);
    qsort(parts, count, sizeof *parts, larger_first);

    struct shortfall result = {.unnamed = census->has_total ? missing_from_rest(census) : 0};
    for (size_t i = 0; i < count; i++) {
        if (i >= SHORTFALL_MAX_NAMES || parts[i].missing < LEAST_SHOWN) {
            result.unnamed += parts[i].missing;
            continue;
        }
        result.parts[result.part_count++] = parts[i];
        result.missing += parts[i].missing;
        result.lasting += parts[i].lasting;
    }
    result.unnamed = result.unnamed < LEAST_SHOWN ? 0 : result.unnamed;
    result.missing += result.unnamed;
    result.total = MAX(MAX(census->total - overhead, seen + census->stray_sampled), result.missing);
    return result;
}

bool shortfall_is_most(const struct shortfall *shortfall, double seconds) {
    bool is_idle = shortfall->lasting < IDLE_IF_LASTING * seconds && shortfall->missing < IDLE_IF_PASSING * seconds;
    return shortfall->missing > shortfall->total / 2 && !is_idle;
}
