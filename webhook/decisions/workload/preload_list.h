/* preload_list.h: values of LD_PRELOAD, which the loader parts at colons and spaces. */
#pragma once

#include "common/buffer.h"

bool preload_list_is_empty(const char *libraries);
bool preload_list_has(const char *libraries, const char *library);
/* Whether each of `libraries` is among `others`. */
bool preload_list_is_within(const char *libraries, const char *others);
/* Appends those of `libraries` that are not in `unwanted`, after a colon if `out` has some already. */
void preload_list_append_without(struct buffer *out, const char *libraries, const char *unwanted);
/* Appends `libraries`, with `agent` in its place among them. */
void preload_list_append_with_agent(struct buffer *out, const char *libraries, const char *agent);
/* The same for podprof's agent, with one image's libraries exchanged for another's. */
void preload_list_append_exchanged(struct buffer *out, const char *libraries, const char *old, const char *new);
