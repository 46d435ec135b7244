/* own_agent.h: finds a Google Cloud Profiler agent that a container sets up itself, and what it declares. */
#pragma once

#include "webhook/decisions/policy/judge.h"

struct own_agent {
    const char *origin;
    struct buffer service, version;
    bool is_hidden;
    int line; /* of the text that declares the version */
};

/* Start `out` from {0}, and release it. A variable that differs for each pod is left as $(NAME). */
bool own_agent_find(const struct subject *subject, const cJSON *container, struct own_agent *out);
void own_agent_release(struct own_agent *agent);
/* Whether a word or a variable with this text starts Google's Java agent. */
bool own_agent_is_named_in(const char *text);
