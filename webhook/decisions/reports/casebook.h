/* casebook.h: the cases that are open in a cluster. They are in order of their keys, so that a namespace's are
 * together, and any two processes that have seen the same objects write the same reports. */
#pragma once

#include "webhook/decisions/reports/case.h"

/* A namespace has a limit of its own, so that one team cannot crowd the others out. */
enum { CASEBOOK_MAX_BYTES = 16 << 20, CASEBOOK_MAX_NAMESPACE_BYTES = 1 << 20 };

/* The texts are as in the draft. */
struct open_case {
    const char *key, *parent_key, *about, *results;
    const struct workload_kind *kind;
    size_t bytes;
    unsigned count;
    bool is_confirmed; /* seen since its kind was last doubted */
    /* For whoever announces the results. Both are 0 again when the case changes. */
    unsigned next_result;
    int64_t due;
    char texts[];
};

/* Start from {0}. A pointer to a case lasts until the next change. */
struct casebook {
    struct open_case **cases;
    size_t count, capacity, bytes;
    uint64_t changes; /* to the results */
};

/* Takes an object as it now is. False if it has a case and there is no room for it. */
MUST_USE bool casebook_note(struct casebook *book, const struct workload_kind *kind, const struct case_draft *draft);
/* Around a fresh list of one kind: what is not noted between the two is gone. */
void casebook_doubt(struct casebook *book, const struct workload_kind *kind);
void casebook_drop_doubted(struct casebook *book, const struct workload_kind *kind);
void casebook_release(struct casebook *book);

/* NULL if there is none. */
struct open_case *casebook_find(const struct casebook *book, const char *key);

struct case_range {
    size_t first, end;
};
struct case_range casebook_namespace(const struct casebook *book, const char *namespace);

struct case_namespace {
    char name[64];
};
struct case_namespace open_case_namespace(const struct open_case *open);
/* The ObjectReference of what to tell: the case's parent if that is known, and else its own. */
const char *casebook_about(const struct casebook *book, const struct open_case *open);
/* Whether it says nothing, or just what the case before it does, as the replicas of one workload do. */
bool casebook_is_silent(const struct casebook *book, size_t index);
