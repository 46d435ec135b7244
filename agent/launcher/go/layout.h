/* layout.h: what a running Go program says of its own runtime. The fields of a goroutine come from the type that it
 * keeps for reflection, and the reasons for waiting from its table of their names. */
#pragma once

#include "agent/launcher/app.h"
#include "agent/launcher/go/variables.h"

enum { GO_OLDEST_MINOR = 20, GO_NEWEST_MINOR = 26 }; /* of those that were tested */
enum { GO_MAX_GOROUTINE_BYTES = 1024, GO_MAX_REASONS = 96, GO_REASON_BYTES = 48 };

struct go_layout {
    uint64_t bias;  /* a file's address plus this is the process's */
    unsigned minor; /* of Go's version; 0 if it is not known */

    bool has_goroutines; /* without it, none of the rest holds */
    uint64_t goroutine_count_at, goroutine_list_at;
    struct {
        uint16_t status, reason, id, turns, start, labels, call_sp, call_pc; /* in the runtime's `g` */
        uint16_t end;                                                        /* of the last of those */
        uint16_t thread_id;                                                  /* in its `m` */
    } at;
    char reasons[GO_MAX_REASONS][GO_REASON_BYTES];
};

/* The runtime's `string`. */
struct go_string {
    uint64_t address, length;
};

/* False until the runtime has made its first goroutine, by when the loader and the runtime's set-up are done. */
bool go_layout_read(struct app *app, const struct go_variables *variables, struct go_layout *layout);

bool go_layout_has_reason(const struct go_layout *layout, const char *reason);

static inline bool go_layout_is_tested(const struct go_layout *layout) {
    return layout->minor >= GO_OLDEST_MINOR && layout->minor <= GO_NEWEST_MINOR;
}
