/* output.h: makes sure that no command loses its output in silence, as to a full disk. Commands print freely, and it is
 * checked once, at the exit. */
#pragma once

/* In place of fflush(stdout): it keeps the cause of a failure. */
void output_flush(void);
/* For atexit. If any output was lost, it says so and changes the status to EXIT_BAD_INPUT. */
void output_check(void);
