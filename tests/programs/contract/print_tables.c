/* Prints the contract's annotations, profile types and runtimes: a line for each, with tabs between its fields. */
#include <inttypes.h>
#include <stdio.h>

#include "contract/annotations.h"
#include "contract/profile_types.h"
#include "contract/runtimes.h"

static void end_with_words(const char *const *words) {
    for (; words && *words; words++)
        printf("\t%s", *words);
    putchar('\n');
}

static const char *kind_of(const struct annotation_facts *facts) {
    switch (facts->kind) {
    case ANNOTATION_IS_FLAG:
        return "flag";
    case ANNOTATION_IS_QUANTITY:
        return "quantity";
    default:
        return "other";
    }
}

int main(void) {
    for (enum annotation annotation = 0; annotation < ANNOTATION_COUNT; annotation++) {
        const struct annotation_facts *facts = &annotation_table[annotation];
        printf("annotation\t%s\t%s\t%d\t%d\t%d\t%" PRId64 "\t%" PRId64 "\t%" PRId64, annotation_name(annotation),
               kind_of(facts), facts->is_written_by_podprof, facts->takes_container, facts->is_mirrored,
               facts->fallback, facts->least, facts->most);
        end_with_words(facts->choices);
    }
    for (enum profile_type type = 0; type < PROFILE_TYPE_COUNT; type++)
        printf("type\t%s\n", profile_type_name(type));
    for (enum runtime_id runtime = 0; runtime < RUNTIME_COUNT; runtime++) {
        printf("runtime\t%s", runtimes[runtime].name);
        end_with_words(runtimes[runtime].aliases);
    }
    return 0;
}
