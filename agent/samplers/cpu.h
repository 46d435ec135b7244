/* cpu.h: samples each thread by a timer on its own CPU clock. A thread that is not running gets no signal. The samples
 * also show where a running thread's wall time goes. Signal-safe. */
#pragma once

#pragma GCC visibility push(hidden)

/* Halves the rate of samples in a window, down to an eighth. */
void cpu_slow_down(void);

#pragma GCC visibility pop
