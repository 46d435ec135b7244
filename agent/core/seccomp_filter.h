/* seccomp_filter.h: works out what a seccomp filter would do to a call. It makes none itself. */
#pragma once

#include <linux/filter.h>
#include <stdint.h>

enum { FILTER_ARGUMENTS = 6 };

struct filter_call {
    uint32_t number;
    uint32_t known;                       /* a bit for each argument whose value is given; the others may be anything */
    uint32_t arguments[FILTER_ARGUMENTS]; /* their upper halves are zero */
};

/* From the best to the worst. */
enum filter_verdict {
    FILTER_ALLOWS,
    FILTER_REFUSES, /* the call fails */
    FILTER_KILLS,   /* or raises a signal, or asks another process; or the filter is too hard to follow */
};

/* The worst that can become of the call. The filter must be readable. */
__attribute__((visibility("hidden"))) enum filter_verdict filter_judge(const struct sock_fprog *filter,
                                                                       const struct filter_call *call);
