#include "contract/labels.h"

#include <string.h>

const struct label_facts profile_labels[] = {
    {LABEL_LANGUAGE, .of_deployment = true},   {LABEL_VERSION, .of_deployment = true},
    {LABEL_ZONE, .of_deployment = true},       {LABEL_NAMESPACE, .of_deployment = true},
    {LABEL_CONTAINER, .of_deployment = false}, {LABEL_POD, .of_deployment = false},
    {LABEL_NODE, .of_deployment = false},      {LABEL_ENDED, .of_deployment = false},
    {LABEL_CAPTURE, .of_deployment = false},
};

bool label_is_of_deployment(const char *name) {
    for (size_t i = 0; i < LABEL_COUNT; i++)
        if (strcmp(profile_labels[i].name, name) == 0)
            return profile_labels[i].of_deployment;
    return false;
}

const char *process_end_name(enum process_end end) {
    if (end == END_OOM_KILL)
        return ENDED_BY_OOM_KILL;
    return end == END_KILLED ? "killed" : "";
}
