/* evidence.h: the profiles of two sides, reduced to what a comparison needs: each function's amounts in each profile,
 * and the call tree of each side. Start with evidence_new. When memory runs out, `failed` is set and calls do nothing.
 *
 *   evidence_begin(profile);  enter(main) enter(parse) add(5) leave() enter(render) add(3) leave() leave()  */
#pragma once

#include "common/pprof/pprof.h"

enum side { SIDE_BASE, SIDE_NEW, SIDE_COUNT };
/* As a key in JSON. */
static inline const char *side_name(enum side side) {
    return side == SIDE_BASE ? "base" : "new";
}

enum reach { REACH_SELF, REACH_TOTAL, REACH_COUNT };

enum {
    EVIDENCE_MAX_READINGS = 500 * 1000, /* a side that has so many is full */
    EVIDENCE_MAX_PATHS = 200 * 1000,    /* further calls count for their functions, but cannot show that cost moved */
};

/* One profile, or a sum of several. */
struct observation {
    enum side side;
    const char *pod; /* read only by evidence_begin; "" if it is not known */
    double time;     /* in seconds */
    double age;      /* of its process, in seconds */
    double length;   /* what its amounts are divided by: its seconds, or its snapshots */
    int64_t profiles;
    /* The evidence fills these in. */
    uint32_t pod_id;
    double whole;
    double folded[REACH_COUNT]; /* of the whole, and missing from the functions' amounts */
};

struct path_key {
    uint32_t caller; /* a path, or TABLE_NONE */
    uint32_t function;
};

struct evidence {
    double sample_size;       /* the amount that one sample stands for; 0 if the amounts are not known to be sampled */
    bool is_sampled_by_timer; /* so the whole is exact, and only how it is shared out is chance */
    bool are_snapshots;
    int64_t unread[SIDE_COUNT]; /* further profiles, of which the observations are a sample */
    struct observation *observations;
    uint32_t count;
    struct table paths; /* from a path_key to its own amount on each side. A caller comes before its callees */
    bool failed;
    /* private */
    struct table functions, pods;
    struct reading *readings;
    struct open_call *calls;
    size_t capacity, reading_count, reading_capacity, readings_of[SIDE_COUNT], depth, call_capacity;
};

struct evidence evidence_new(void);
void evidence_release(struct evidence *evidence);

/* ---- Gathering ---- */

/* Functions with the same identity get the same id. They run from 0. */
uint32_t evidence_find_function(struct evidence *evidence, const char *name, const char *file);
/* Takes the profile's sampling period, if that is in the unit of its amounts. */
void evidence_note_sampling(struct evidence *evidence, const struct pprof *profile);
bool evidence_is_full(const struct evidence *evidence, enum side side);

void evidence_begin(struct evidence *evidence, struct observation observation);
void evidence_enter(struct evidence *evidence, uint32_t function);
/* The own amount of the function that was entered last. */
void evidence_add(struct evidence *evidence, double amount);
/* An amount below that function, whose further calls are not known. */
void evidence_add_folded(struct evidence *evidence, double amount);
/* Names the function in which a part of the folded amounts ended. */
void evidence_add_folded_self(struct evidence *evidence, uint32_t function, double amount);
/* Leaves calls until so many are open. */
void evidence_leave(struct evidence *evidence, size_t depth);

/* ---- Reading ---- */

uint32_t evidence_count_functions(const struct evidence *evidence);
const char *evidence_name(const struct evidence *evidence, uint32_t function);
const char *evidence_file(const struct evidence *evidence, uint32_t function);
/* Fills one amount for each observation. */
void evidence_read(const struct evidence *evidence, uint32_t function, enum reach reach, double *amounts);
void evidence_read_wholes(const struct evidence *evidence, double *amounts);
double evidence_whole(const struct evidence *evidence, enum side side);
/* Whether it is on some stack of that side. */
bool evidence_has(const struct evidence *evidence, uint32_t function, enum side side);
