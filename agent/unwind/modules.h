/* modules.h: the loaded ELF objects that samples have met. They are found from unknown addresses, in the loader's
 * list but without its lock, so that dlopen needs no wrapper. Signal-safe, apart from modules_start. */
#pragma once

#include <stdatomic.h>

#include "agent/unwind/cfi.h"
#include "agent/unwind/memory.h"

enum { MAX_MODULES = 1024 };
#define GOLDEN_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15) /* spreads near numbers over all bits */

struct module {
    _Atomic uint64_t serial;    /* differs for each module that has had this place; 0 while it is being filled */
    uintptr_t bias;             /* an address in memory, less the same address in the file */
    _Atomic uint32_t published; /* for the caller; 0 at first */
    bool lasting;               /* loaded at the start, so never unloaded */
    bool is_program;            /* the kernel's: one that was started through its loader has a path instead */
    bool is_vdso, is_self;
    bool starts_threads; /* libc, the loader or the agent */
    uint8_t build_id_length;
    uintptr_t low, high;              /* its code */
    uintptr_t header, path, build_id; /* addresses in the app, to be probed before each use */
    uint64_t fingerprint;             /* tells it from another that is loaded at the same address */
    struct cfi_table cfi;
};

/* Place 0 stands for code in no module. */
extern struct module module_table[MAX_MODULES];

/* Call once, at start-up. */
void modules_start(void);
/* The place of the module that holds `pc` now, or 0. Sets *sure to false if it could not look. */
unsigned modules_find(struct prober *prober, uintptr_t pc, bool *sure);
/* Whether an object in the loader's list was loaded from this very file, which has no other name. `path` counts from
 * `folder_fd`, and its last part is the `length` bytes at `name`. */
bool modules_have_file(struct prober *prober, int folder_fd, const char *path, const char *name, size_t length);
/* For a thread that has jumped out of that, after a fault. */
void modules_abandon(void);
/* Whether `pc` is in the few instructions that the program starts with. */
bool modules_is_entry_point(uintptr_t pc);
/* False once it has been unloaded, even if something else has taken its addresses. */
bool module_is_loaded(struct prober *prober, const struct module *module);
/* Sets every `published` to 0, and frees the lock that another thread may have held at a fork. */
void modules_unpublish(bool after_fork);
