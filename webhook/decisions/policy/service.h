/* service.h: makes service names, which must match ^[a-z0-9]([-a-z0-9_.]{0,253}[a-z0-9])?$ for Cloud Profiler. */
#pragma once

#include "common/error.h"
#include "webhook/decisions/version/image_reference.h"
#include "webhook/decisions/workload/subject.h"

enum { SERVICE_MAX_BYTES = 255 };

/* What a template's fields stand for. */
struct service_facts {
    const struct subject *subject;
    const char *container;
    const struct image_reference *image;
    bool keeps_run_ids; /* in {workload} and {label:KEY} */
};

MUST_USE bool service_check_template(const char *template, struct error *err);
/* Writes a valid name. If a field has no value, it returns false and sets *missing to the field. */
bool service_from_template(const char *template, const struct service_facts *facts,
                           char service[static SERVICE_MAX_BYTES + 1], struct span *missing);
/* Writes the nearest valid name, which is "" if nothing of `text` can be kept. */
void service_make_valid(struct span text, char service[static SERVICE_MAX_BYTES + 1]);
