/* scratch.h: gives each test an empty folder. */
#pragma once

#include <ftw.h>
#include <string.h>

#include "tests/unit/check.h"

static char scratch[64];

static inline int make_scratch(void **state UNUSED) {
    snprintf(scratch, sizeof scratch, "/tmp/podprof-test-XXXXXX");
    return !mkdtemp(scratch);
}

static inline int remove_one(const char *path, const struct stat *file UNUSED, int kind UNUSED, struct FTW *at UNUSED) {
    return remove(path);
}

static inline int remove_scratch(void **state UNUSED) {
    return nftw(scratch, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

/* Lasts until the next call. */
static inline const char *in_scratch(const char *name) {
    static char path[256];
    snprintf(path, sizeof path, "%s/%s", scratch, name);
    return path;
}

#define SCRATCH_TEST(claim) cmocka_unit_test_setup_teardown(claim, make_scratch, remove_scratch)
