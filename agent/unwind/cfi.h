/* cfi.h: finds the rule for an address in a module's .eh_frame. Signal-safe, and reads nothing outside its bounds. */
#pragma once

#include "agent/unwind/rule.h"

struct cfi_table {
    uintptr_t header;    /* .eh_frame_hdr, or 0 */
    uintptr_t low, high; /* the loaded segment that holds it and .eh_frame */
};

/* False if no entry covers `pc`. */
bool cfi_find(const struct cfi_table *table, uintptr_t pc, struct rule *rule, uintptr_t *function_start);
