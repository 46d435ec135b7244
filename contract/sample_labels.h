/* sample_labels.h: what says where a sample is from, beside its stack. */
#pragma once

#include <stdbool.h>

#define SAMPLE_LABEL_PROCESS "process_name"
#define SAMPLE_LABEL_THREAD "thread_name"

/* The root of a heap profile's samples of what else the container uses. They are no function's. */
#define FRAME_BEYOND_HEAP "[beyond the heap]"
/* Stands for a caller's small callees in the collector's sums. */
#define FRAME_FOLDED "[smaller stacks]"

enum { KERNEL_NAME_BYTES = 16 }; /* of a thread or a process, with the final NUL */

/* Gives the members of a pool one name: "worker-12" becomes "worker-N". A number that ends a word, as in "python3" and
 * "worker12", is a version in a program's name and a count in any other. `name` need not end within its size. */
void name_fold(char folded[KERNEL_NAME_BYTES], const char *name, bool is_of_program);
