/* Prints the sidecar's tables in contract/, for the tests that hold the manual and the chart against them. Each line is
 * the name of a table and one of its rows, with tabs between the fields. */
#include <stdio.h>

#include "contract/backends.h"
#include "contract/labels.h"
#include "contract/schedules.h"
#include "contract/sidecar_settings.h"

static void print_setting(const struct setting_facts *row) {
    static const char *const types[] = {[SETTING_IS_TEXT] = "Text",
                                        [SETTING_IS_NUMBER] = "Number",
                                        [SETTING_IS_FLAG] = "Flag",
                                        [SETTING_IS_LIST] = "List",
                                        [SETTING_IS_OBJECT] = "Object"};
    printf("setting\t");
    if (row->section)
        printf("%s%s.", row->section->key, row->section->type == SETTING_IS_LIST ? "[]" : "");
    printf("%s\t%s\t%.17g\t%.17g\t", row->key, types[row->type], row->least, row->most);
    if (row->default_number)
        printf("%g\t", row->default_number);
    else
        printf("%s\t", row->default_text ?: "");
    for (size_t i = 0; row->choices && row->choices(i); i++)
        printf("%s ", row->choices(i));
    printf("\n");
}

int main(void) {
    for (enum setting_id id = 0; id < SETTING_COUNT; id++)
        print_setting(&sidecar_settings[id]);
    for (size_t i = 0; backend_facts_at(i); i++) {
        const struct backend_facts *row = backend_facts_at(i);
        printf("backend\t%s\t%d\t%d\t%d\t%s\t%s\n", row->name, row->hands_out_turns, row->needs_endpoint,
               row->needs_folder, row->default_endpoint ?: "", row->default_project ?: "");
    }
    for (enum schedule_kind kind = 0; kind < SCHEDULE_KIND_COUNT; kind++)
        printf("schedule\t%s\t%d\n", schedule_kinds[kind].name, schedule_kinds[kind].repeats);
    for (size_t i = 0; i < LABEL_COUNT; i++)
        printf("label\t%s\t%d\n", profile_labels[i].name, profile_labels[i].of_deployment);
    return 0;
}
