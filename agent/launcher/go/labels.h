/* labels.h: a goroutine's labels, as pprof.Do sets them. */
#pragma once

#include "agent/launcher/go/layout.h"

/* For a new program or a new segment. With no layout, or that of an untested release, no labels are read. */
void labels_start(const struct go_layout *layout);
/* The address of a goroutine's set of labels, or 0. */
uint64_t labels_of(const struct app *app, uint64_t goroutine);
/* Adds the set to a stack that has room for STACK_MAX_DEPTH frames, and returns its new depth. */
size_t labels_add(const struct app *app, uint64_t set, uint64_t *frames, size_t depth);
