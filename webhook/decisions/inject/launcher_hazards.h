/* launcher_hazards.h: where a program in front of the app's could change the app, or keep it from starting. Each answer
 * is a sentence, or NULL. */
#pragma once

#include "webhook/decisions/inject/settings.h"
#include "webhook/decisions/workload/subject.h"

const char *launcher_hazard_in_container(const struct subject *subject, const cJSON *container);
/* `program` is the first word that the launcher would be given. */
const char *launcher_hazard_in_program(const char *program);
/* For a sidecar that the pod came with, whose launcher and agent are those of its own image. */
const char *launcher_hazard_in_sidecar(const cJSON *sidecar, const struct settings *settings);
/* For a container that would take anything from its image. */
const char *launcher_hazard_in_image_change(const struct subject *subject, const cJSON *container);
