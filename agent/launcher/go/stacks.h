/* stacks.h: adds goroutines' stacks to the batch, each with what it waits for as its leaf and with its labels. Only one
 * that is running needs its thread stopped. */
#pragma once

#include "agent/launcher/go/goroutine.h"

/* For a new program or a new segment. */
void stacks_start(const struct go_layout *layout);
/* `weight` has the amount and the count. Of `types`, `contention` gets only a goroutine that waits for a lock. One
 * that is running is kept for stacks_catch_running. */
void stacks_add(struct app *app, struct goroutine goroutine, unsigned types, struct record weight);
void stacks_catch_running(struct app *app);
