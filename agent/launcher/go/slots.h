/* slots.h: the runtime's list of goroutines. It never shrinks: a goroutine that ends keeps its slot for a later one. */
#pragma once

#include "agent/launcher/go/goroutine.h"

struct slots {
    uint64_t address, count;
};

/* The count first, as the runtime reads them: a list is published before the count that needs it. */
static inline struct slots slots_now(const struct app *app, const struct go_layout *layout) {
    enum { MOST_BELIEVABLE = 1 << 28 };
    uint64_t count = app_word(app, layout->goroutine_count_at);
    return (struct slots){app_word(app, layout->goroutine_list_at), count <= MOST_BELIEVABLE ? count : 0};
}

static inline struct goroutine slots_read(const struct app *app, struct slots slots, uint64_t slot,
                                          memory_reader *read) {
    uint64_t address = 0;
    read(app, slots.address + slot * sizeof address, &address, sizeof address);
    return goroutine_read(app, address, read);
}
