/* The runtime records an address for each call, inlined or not. A frame of ours stands for all the calls that were
 * inlined at its address, so the runtime's further addresses for those are left out. */
#include "agent/launcher/go/recorded.h"

enum { CACHE_BITS = 13, MAX_INLINED = 256 };

struct place {
    uint64_t address;
    int32_t to_caller; /* the distance to the call into which this code was inlined */
    uint16_t generation;
    bool is_inlined : 1, is_runtimes : 1, is_root : 1;
};

static struct place place_at(const struct app *app, uint64_t address) {
    static struct place cache[1 << CACHE_BITS];
    struct place *place = &cache[address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];
    if (place->address == address && place->generation == (uint16_t)app->generation)
        return *place;
    *place = (struct place){.address = address, .generation = (uint16_t)app->generation};
    const struct app_module *module = app_module_at(app, address);
    struct go_function function;
    if (!module || !module->is_program ||
        !go_table_function(&app->go.table, address - module->bias, &function, &(uint32_t){0}))
        return *place;
    struct go_inlined_call call = {.name = function.name};
    place->is_inlined = go_table_inlined_call(&app->go.table, &function, address - module->bias, &call);
    place->to_caller = (int32_t)(call.address + module->bias - address);
    place->is_runtimes = go_name_is_the_runtimes(go_program_name(&app->go, call.name));
    place->is_root = function.flags & GO_FUNCTION_IS_ROOT;
    return *place;
}

/* The runtime leaves wrappers out, so it need not be the nearest. */
static bool is_inlined_into(const struct app *app, uint64_t address, uint64_t caller) {
    struct place place = place_at(app, address);
    for (unsigned i = 0; i < MAX_INLINED && place.is_inlined; i++) {
        address += (uint64_t)(int64_t)place.to_caller;
        if (address == caller)
            return true;
        place = place_at(app, address);
    }
    return false;
}

static size_t first_outside_runtime(const struct app *app, const uint64_t *return_addresses, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!place_at(app, return_addresses[i] - 1).is_runtimes)
            return i;
    return 0;
}

size_t recorded_frames(const struct app *app, const uint64_t *return_addresses, size_t count, uint64_t *frames) {
    size_t depth = 0, next = first_outside_runtime(app, return_addresses, count);
    uint64_t address = 0;
    for (; next < count && depth < STACK_MAX_DEPTH - 1; next++) {
        uint64_t callee = address;
        address = return_addresses[next] - 1;
        if (callee && is_inlined_into(app, callee, address))
            continue;
        const struct app_module *module = app_module_at(app, address);
        frames[depth++] =
            module ? frame_make(FRAME_NATIVE, module->name, address - module->bias) : frame_marker(MARKER_UNKNOWN_CODE);
    }
    if (!place_at(app, address).is_root)
        frames[depth++] = frame_marker(MARKER_TRUNCATED);
    return depth;
}
