/* sample_labels.h: the labels that say which process and thread a sample is from. */
#pragma once

#include <stdbool.h>

#define SAMPLE_LABEL_PROCESS "process_name"
#define SAMPLE_LABEL_THREAD "thread_name"

enum { KERNEL_NAME_BYTES = 16 }; /* of a thread or a process, with the final NUL */

/* Gives the members of a pool one name: "worker-12" becomes "worker-N". A number that ends a word, as in "python3" and
 * "worker12", is a version in a program's name and a count in any other. `name` need not end within its size. */
void name_fold(char folded[KERNEL_NAME_BYTES], const char *name, bool is_of_program);
