/* startup.h: how a container starts as its spec now stands, and how much of that an earlier injection wrote. The pod
 * may be a copy, or another webhook may have changed it since.
 *
 * A container's words are those of `command`, then those of `args`. */
#pragma once

#include "common/json.h"
#include "webhook/decisions/image/record.h"

enum launcher_place {
    LAUNCHER_ABSENT,
    LAUNCHER_IN_FRONT,
    LAUNCHER_WRAPPED, /* a later word, as when another injector has put its own program in front */
    LAUNCHER_IN_SCRIPT,
};

/* Start from {0}. */
struct startup {
    enum launcher_place launcher;
    int launcher_index; /* among the words, if it is one */
    int command_count, args_count;
    bool has_record;           /* in its own env, whether or not that still holds */
    struct image_record taken; /* only what the container still has */
    bool is_stale;             /* that was taken from another image than the one it has now */
};

void startup_read(const cJSON *spec, const cJSON *container, struct startup *out);
void startup_release(struct startup *startup);

/* Whether removing `command` would leave the container as its author wrote it. */
bool startup_is_command_ours(const struct startup *startup);
/* Which of the image's words the container is meant to run. */
enum image_parts startup_parts_needed(const struct startup *startup);
/* Whether the author or another webhook sets LD_PRELOAD in `env`, which would hide the image's without podprof too. */
bool startup_sets_preload(const struct startup *startup, const cJSON *container);
/* Appends the agent and the image's libraries, as they are written in LD_PRELOAD. */
void startup_append_our_libraries(struct buffer *out, const struct startup *startup);

/* NULL past the last. */
const char *container_word(const cJSON *container, int index);
/* Appends `text` in the form that the kubelet expands to just that, in a word or a variable. */
void append_unexpandable(struct buffer *out, const char *text);
