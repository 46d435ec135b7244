/* members.h: follows a container's processes as they come and go, and works out what they can give together. */
#pragma once

#include "sidecar/profiling/container.h"

/* Takes the descriptors. */
void members_admit(struct container *container, const struct intake_message *message, struct descriptors *descriptors);
/* Forgets processes that have gone unnoticed, and takes in what the others report. */
void members_review(struct container *container);
/* True on a kernel with no pidfd, where only a review finds that a process has gone. */
bool members_may_exit_unnoticed(const struct container *container);
/* Gives the container's coverage a way in, if it needs one and a process has one. */
void members_find_way_in(struct container *container);
/* At the end of a cpu window, tells the coverage what each process that is still there has put into it. */
void members_credit_samples(struct container *container);
/* Brings the coverage's verdict up to date. */
void members_examine_coverage(struct container *container);
void members_release(struct container *container);
