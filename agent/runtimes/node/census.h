/* census.h: finds every async function that is suspended in an `await`, by reading all of V8's heap while the app runs.
 *
 * V8 has no list of them, and its promise hooks slow every promise down. Nor will a sample of the heap do: a call does
 * not point at what it awaits, so only the whole shows which calls wait for another, and which end a chain.
 * For the helper thread, in steps, so that its other looks are not held up. */
#pragma once

#include "agent/runtimes/node/await_tree.h"

#pragma GCC visibility push(hidden)

enum census_state {
    CENSUS_GOES_ON,
    CENSUS_DONE,
    CENSUS_SPOILED, /* by a collection, which moves objects from pages not yet read to those that have been */
    CENSUS_TOO_LARGE,
    CENSUS_UNREADABLE,
};

enum census_state census_begin(struct await_tree *tree);
enum census_state census_step(struct await_tree *tree, struct segment *segment);
/* Gives its memory back, however it ended. */
void census_end(void);

#pragma GCC visibility pop
