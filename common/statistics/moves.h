/* moves.h: finds cost that only moved from one function to another.
 *
 *   inlined     a → b  became  a         b's loss is a's gain
 *   split off   a      became  a → b     a's loss is b's gain
 *   renamed     a → b  became  a → c     b is gone and c is new, below the same caller
 *
 * Two functions that both builds have, and of which neither calls the other, never make up for each other. */
#pragma once

#include "common/statistics/evidence.h"

enum { MOVES_MAX_PARTIES = 400 };

/* A function whose own amount rose or fell. */
struct party {
    uint32_t function;
    double change; /* as a level; moves_find brings it towards 0 */
    double variance;
    /* moves_find sets these. */
    double added_variance; /* that came with what it gave or got */
    uint32_t partner;      /* the function with which it exchanged the most, or TABLE_NONE */
};

/* `exposures` turn each side's sums into levels. False if memory runs out. */
MUST_USE bool moves_find(const struct evidence *evidence, const double exposures[SIDE_COUNT], struct party *parties,
                         size_t count);
