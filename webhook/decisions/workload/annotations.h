/* annotations.h: reads and checks the annotations that apply to a pod, as contract/annotations.h describes them. */
#pragma once

#include "common/table.h"
#include "contract/annotations.h"
#include "webhook/decisions/text/remarks.h"
#include "webhook/decisions/workload/subject.h"

#define TOPIC_ANNOTATION "annotation"

struct annotation_value {
    const char *text; /* NULL if it is not set */
    int64_t number;   /* what its kind is read as */
    int line;         /* in a file */
    bool is_for_one;  /* it has the .CONTAINER suffix */
};

/* Start from {0}. Borrows from the subject. */
struct annotations {
    struct annotation_value general[ANNOTATION_COUNT];
    struct table by_container; /* name -> struct annotation_value[ANNOTATION_COUNT] */
    struct table selected;     /* the names in `containers` */
};

/* Reads the template's, then those of the workload that would be mirrored. False when out of memory. */
MUST_USE bool annotations_read(const struct subject *subject, struct annotations *out, struct remarks *warnings);
void annotations_release(struct annotations *annotations);
/* The container's own value, else the general one. Never NULL. */
const struct annotation_value *annotations_get(const struct annotations *annotations, enum annotation annotation,
                                               const char *container);
