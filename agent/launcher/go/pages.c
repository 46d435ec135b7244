#include "agent/launcher/go/pages.h"

#include <string.h>

#include "agent/launcher/sampler.h"

enum { PAGE_BYTES = 8192 /* Go's */, PAGES = 32 };

static uint64_t starts[PAGES];
static char pages[PAGES][PAGE_BYTES];

void pages_forget(void) {
    memset(starts, 0, sizeof starts);
}

bool pages_read(const struct app *app, uint64_t address, void *out, size_t size) {
    size_t slot = address / PAGE_BYTES % PAGES, skipped = address % PAGE_BYTES;
    uint64_t start = address - skipped;
    bool fits = start && skipped + size <= PAGE_BYTES;
    if (fits && starts[slot] != start) {
        sampler_let_go(); /* a pass can be long */
        starts[slot] = app_read(app, start, pages[slot], PAGE_BYTES) ? start : 0;
    }
    if (!fits || starts[slot] != start)
        return app_read(app, address, out, size);
    memcpy(out, pages[slot] + skipped, size);
    return true;
}
