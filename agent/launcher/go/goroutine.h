/* goroutine.h: reads one goroutine's state while the app runs on. */
#pragma once

#include "agent/launcher/go/goroutine_start.h"
#include "agent/launcher/go/layout.h"

enum goroutine_state {
    GOROUTINE_ABSENT, /* it has ended, is the runtime's own, or cannot be read */
    GOROUTINE_RUNNING,
    GOROUTINE_RUNNABLE,
    GOROUTINE_IN_CALL, /* to the system, or to C */
    GOROUTINE_WAITING,
    GOROUTINE_MOVING, /* its stack is being copied, or it has a state that we do not know */
};

struct goroutine {
    uint64_t address;
    enum goroutine_state state;
    struct goroutine_start start;
    uint64_t id, function, labels, sp, pc;
    uint8_t reason, turns; /* the second counts the times that it has run */
};

typedef bool memory_reader(const struct app *app, uint64_t address, void *out, size_t size);

/* For a new program or a new segment. */
void goroutines_start(const struct go_layout *layout);
struct goroutine goroutine_read(const struct app *app, uint64_t address, memory_reader *read);
bool goroutine_waits_for_lock(const struct goroutine *goroutine);
/* As Go words it; "" unless it is waiting, and its reason is known. */
const char *goroutine_reason(const struct goroutine *goroutine);
