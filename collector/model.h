/* model.h: deployments, uploads and selections, as the API, the store and the queries pass them around. */
#pragma once

#include <stdint.h>

#include "common/buffer.h"
#include "common/clock.h"
#include "contract/profile_types.h"

#define HOUR (3600 * SECOND)
#define DAY (24 * HOUR)

/* A profile type's number in Cloud Profiler's API, which the store keeps too. contract/profile_types.h has all but
 * PEAK_HEAP, which the API takes and podprof never makes. */
enum api_type { API_TYPE_NONE = 0, API_TYPE_FIRST = 1, API_TYPE_PEAK_HEAP = 6, API_TYPE_END = PROFILE_TYPE_COUNT + 2 };

/* "HEAP_ALLOC" */
const char *api_type_name(enum api_type type);
/* As users write it: "alloc". */
const char *api_type_short_name(enum api_type type);
/* Takes either name, in any case. API_TYPE_NONE if it is neither. */
enum api_type api_type_find(const char *name);
bool api_type_is_snapshot(enum api_type type);

enum { PROJECT_SIZE = 64, TARGET_SIZE = 256, DEPLOYMENT_KEY_SIZE = 17, PROFILE_NAME_SIZE = 80 };

struct deployment {
    char project[PROJECT_SIZE], target[TARGET_SIZE];
    struct buffer labels;          /* a JSON object with sorted keys, so that equal labels are equal text */
    char key[DEPLOYMENT_KEY_SIZE]; /* random, from the store; it opens the name of each scheduled profile */
};

struct upload {
    struct deployment deployment; /* a scheduled profile has only its project and key */
    char name[PROFILE_NAME_SIZE]; /* the last part of projects/P/profiles/NAME; empty if offline, until stored */
    enum api_type type;
    int64_t start, duration;
    unsigned replicas; /* of a scheduled profile's deployment, as the scheduler counts them; else 0 */
    struct buffer labels, bytes;
};
void upload_release(struct upload *upload);

/* Which stored profiles a request is about. NULL, and API_TYPE_NONE, select all. */
struct selection {
    const char *project, *namespace, *service, *version, *zone, *pod, *ended;
    const char *readable; /* a JSON array of the namespaces that the caller may read */
    enum api_type type;
    int64_t from, to; /* of a profile's start; `to` is the first instant left out */
    bool by_age;
    int64_t min_age, max_age;
};

/* Random hex digits and a NUL. */
void model_random_id(char *id, size_t size);
