#include <string.h>

#include "collector/symbols/eviction.h"
#include "tests/unit/check.h"

enum { CAP = 12, MOST_FILES = 4 };

#define KEPT(who, size, used)                                                                                          \
    { .owner = (who), .bytes = (size), .last_used = (used) }

TEST(the_largest_owner_loses_what_it_used_least_lately) {
    static const struct {
        const char *name;
        size_t owners;
        int64_t new_bytes;
        const char *fates; /* for each file, x if it goes; NULL if the new one is refused */
        struct holding files[MOST_FILES];
    } cases[] = {
        {"it fits", 2, 2, "..", {KEPT(0, 5, 1), KEPT(1, 5, 1)}},
        {"its own, by use", 1, 4, ".x.", {KEPT(0, 4, 3), KEPT(0, 4, 1), KEPT(0, 4, 2)}},
        {"the largest owner's, though newer", 3, 2, "..x", {KEPT(1, 2, 1), KEPT(2, 5, 3), KEPT(2, 5, 2)}},
        {"the new file counts for its owner", 2, 5, "x.", {KEPT(0, 3, 9), KEPT(1, 7, 1)}},
        {"a large file displaces what is over a share", 2, 8, "xx.", {KEPT(1, 4, 1), KEPT(1, 4, 2), KEPT(1, 4, 3)}},
        {"but not what is within one", 2, 8, NULL, {KEPT(1, 6, 1)}},
        {"larger than the cap", 1, 13, NULL, {KEPT(0, 1, 1)}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct holding files[MOST_FILES];
        char fates[MOST_FILES + 1] = "";
        size_t count = 0;
        memcpy(files, cases[i].files, sizeof files);
        while (count < MOST_FILES && files[count].bytes)
            count++;
        bool fits = eviction_choose(files, count, cases[i].owners, cases[i].new_bytes, CAP);
        for (size_t file = 0; file < count; file++)
            fates[file] = files[file].must_go ? 'x' : '.';
        if (strcmp(fits ? fates : "refused", cases[i].fates ?: "refused") != 0)
            fail_msg("%s: got %s", cases[i].name, fits ? fates : "a refusal");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_largest_owner_loses_what_it_used_least_lately)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
