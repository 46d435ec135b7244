/* profiles.h: a Go program's profiles other than `cpu`, all read from its runtime's own memory.
 *
 *   variables.h --> layout.h --+--> heap.h --> buckets.h                          heap, alloc
 *   (its file)   (its memory)  +--> survey.h ----+--> stacks.h --> batch.h        wall, contention
 *                              '--> roll_call.h -'                                threads */
#pragma once

#include "agent/launcher/app.h"

/* For each enrolment, after go_profiles_forget. Returns the types that it seems able to give; the header's may change
 * later. */
unsigned go_profiles_examine(const struct app *app);
/* Nothing can be read, labels included, until the app's runtime has started. This looks whether it has, and returns the
 * nanoseconds until the next try is due. */
int64_t go_profiles_await_start(struct app *app, unsigned wanted);
/* Does what is due, and returns the nanoseconds until more is. It has then written all of every window that has closed.
 * `is_asked` says that the doorbell has rung. */
int64_t go_profiles_attend(struct app *app, const struct control *control, bool is_asked);
/* Before a new enrolment, which a blown fuse also leads to: switches off what is no longer allowed. */
void go_profiles_heed(const struct app *app, const struct control *control);
/* When the program is no longer ours to read. */
void go_profiles_forget(void);
