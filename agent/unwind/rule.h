/* rule.h: how to get from a frame to its caller, in one word, so that a cache can hold it without a lock.
 * The CFA (canonical frame address) is the caller's stack pointer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum rule_kind {
    RULE_NONE,     /* there is no way on */
    RULE_SP,       /* CFA = SP + offset */
    RULE_FP,       /* CFA = FP + offset */
    RULE_AT_SP,    /* CFA = *(SP + offset) + 8: hand-written code that aligns its stack */
    RULE_AT_FP,    /* CFA = *(FP + offset), and the caller's FP is *FP: compiled code that aligns its stack */
    RULE_SIGNAL,   /* the kernel's frame, which holds the interrupted registers */
    RULE_ROOT,     /* the thread began here */
    RULE_FP_CHAIN, /* nothing is known: try the frame pointer */
};

/* A slot says, in words, where the caller's FP or the return address was saved:
 *
 *   CFA   +---------+                                   RULE_UNCHANGED: it is still in its register
 *         |         |  -1                               RULE_LOST: nowhere that a rule can name
 *         |         |  -2
 *         :   ...   :
 *         |         |  RULE_BASE_SLOT + 1
 *   base  |         |  RULE_BASE_SLOT      (SP or FP, which is the CFA less `offset`) */
enum { RULE_UNCHANGED = 0, RULE_LOST = 1, RULE_BASE_SLOT = 2, RULE_MAX_SLOT = 4095, RULE_MAX_OFFSET = (1 << 22) - 1 };

struct rule {
    uint64_t kind : 3;
    uint64_t inferred : 1; /* from the instructions, so its result must be checked */
    uint64_t module : 11;  /* a place in module_table */
    int64_t offset : 23;
    int64_t fp_slot : 13, return_slot : 13;
};
_Static_assert(sizeof(struct rule) == sizeof(uint64_t), "a rule is one word");

static inline int rule_slot(int64_t bytes_from_cfa) {
    bool fits = bytes_from_cfa < 0 && bytes_from_cfa % 8 == 0 && bytes_from_cfa >= -RULE_MAX_OFFSET;
    return fits ? (int)(bytes_from_cfa / 8) : RULE_LOST;
}

/* arm64 saves registers at the bottom of a frame, which may be too far from the CFA to count from there. */
static inline int rule_pack_slot(int slot, int64_t offset) {
    if (slot >= -RULE_MAX_SLOT)
        return slot;
    int64_t from_base = RULE_BASE_SLOT + offset / 8 + slot;
    bool fits = from_base >= RULE_BASE_SLOT && from_base <= RULE_MAX_SLOT && offset % 8 == 0;
    return fits ? (int)from_base : RULE_LOST;
}

static inline uintptr_t rule_slot_address(struct rule rule, int slot, uintptr_t cfa) {
    bool counts_from_cfa = slot < 0;
    return cfa + (uintptr_t)(counts_from_cfa ? slot * 8 : (slot - RULE_BASE_SLOT) * 8 - rule.offset);
}

static inline struct rule rule_make(enum rule_kind kind, int64_t offset, int fp_slot, int return_slot) {
    return_slot = rule_pack_slot(return_slot, offset);
    if (offset > RULE_MAX_OFFSET || offset < -RULE_MAX_OFFSET || return_slot == RULE_LOST)
        return (struct rule){.kind = RULE_NONE};
    return (struct rule){
        .kind = kind, .offset = offset, .fp_slot = rule_pack_slot(fp_slot, offset), .return_slot = return_slot};
}
