/* code.h: the JVM's code cache: what lies at an address, and which methods were inlined there. Signal-safe.
 * The cache never gives memory back, so its committed part is read without asking the kernel. */
#pragma once

#include "agent/core/stack.h"
#include "agent/runtimes/java/names.h"

#pragma GCC visibility push(hidden)

enum blob_kind { BLOB_METHOD, BLOB_NATIVE_METHOD, BLOB_INTERPRETER, BLOB_STUB };

struct java_blob {
    enum blob_kind kind;
    uintptr_t start, end; /* all readable */
    uintptr_t name, code;
    uintptr_t frame_complete; /* the end of the prologue */
    uintptr_t frame_bytes;    /* with the return address */
};

/* False until the VM has set the cache up. The rest need a true answer first. */
bool java_code_ready(void);
bool java_code_holds(uintptr_t pc);
bool java_blob_at(struct prober *prober, uintptr_t pc, struct java_blob *blob);

/* A method in compiled code, and the way to the one that it was inlined in. */
struct java_scope {
    uint64_t frame;
    uint32_t outer; /* 0 for the outermost */
};

enum site_match {
    SITE_CALL,        /* pc must be a call's return address */
    SITE_IN_CALL,     /* pc is the last byte of a call, which the compiler may not have recorded */
    SITE_INTERRUPTED, /* pc is the next instruction */
    SITE_ENTRY,       /* pc is in no inlined method */
};

bool java_scope_at(struct java_reader *reader, const struct java_blob *blob, uintptr_t pc, enum site_match match,
                   struct java_scope *scope);
/* Adds the scope and those that it was inlined in. */
bool java_add_scopes(struct java_reader *reader, const struct java_blob *blob, struct java_scope scope,
                     struct stack *stack);

/* Deoptimisation points a frame's return address at a handler, and keeps the true one in the frame. */
uintptr_t java_original_pc(struct prober *prober, const struct java_blob *blob, uintptr_t pc, uintptr_t sp);

#pragma GCC visibility pop
