/* symbol_frame.h: what every source of names gives for an address. */
#pragma once

#include <stdint.h>

struct symbol_frame {
    const char *name;        /* demangled */
    const char *system_name; /* as in the file */
    const char *source;      /* or "" */
    uint32_t line;           /* or 0 */
};
