/* fuse.h: decides, from how a container's programs end, when podprof has killed one twice in a row. It does no I/O.
 *
 * A death that points at podprof is a strike against its program. A second of the same kind blows the fuse. An end of
 * that program that was not ours clears the strike, but only once the whole start that it was part of has gone well:
 *
 *   start 1   sh ---- app ---- app's worker: FAULT ... app and sh exit     they were there before: the strike stands
 *   start 2   sh ---- app --check: exits ... app: FAULT                    sh had not ended yet: the fuse blows
 *   or        sh ---- app: exits ... sh exits                              the strike is cleared */
#pragma once

#include <stddef.h>

#include "sidecar/profiling/ending.h"

enum { FUSE_STRIKES = 8, FUSE_FAULTS_IN_A_BURST = 5 };

enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_MARK, /* it was killed during a system call of the agent's, which can be chance */
    EVIDENCE_FAULT,
};

struct strike {
    enum evidence evidence; /* none in a free place */
    bool is_disputed;       /* the program has since ended well, in a start that is not over */
    struct ending ending;
};

/* Start from {0}. It holds no pointer, so it can be kept in a file. */
struct fuse {
    enum fuse_state {
        FUSE_INTACT,
        FUSE_BLOWN_IN_A_ROW,
        FUSE_BLOWN_BY_A_BURST, /* for shapes that the rule misses, such as a program whose name keeps changing */
    } state;
    uint32_t deaths;                     /* that had any evidence */
    struct strike strikes[FUSE_STRIKES]; /* once it has blown, the first two are those that blew it, in order */
    int64_t faults_noticed[FUSE_FAULTS_IN_A_BURST - 1]; /* the latest first */
};

enum fuse_change { FUSE_UNCHANGED, FUSE_EASED, FUSE_STRUCK, FUSE_BLEW };

enum evidence fuse_weigh(const struct ending *ending);
/* An ending that has been taken already, as by an earlier worker, does not count twice. */
enum fuse_change fuse_take(struct fuse *fuse, const struct ending *ending);
/* NULL if there is none. */
const struct strike *fuse_latest_strike(const struct fuse *fuse);
/* The number of a system call that both had marked, or -1. */
int fuse_common_call(const struct ending *one, const struct ending *other);
