/* HotSpot's frames are not known here, so these only stand in. */
#pragma once

enum { JAVA_FRAMES_KNOWN = false };
enum {
    JAVA_SLOT_CALLER_SP,
    JAVA_SLOT_METHOD,
    JAVA_SLOT_LOCALS,
    JAVA_SLOT_BCP,
    JAVA_8_SLOT_BCP,
    JAVA_SLOT_CALL_WRAPPER,
    JAVA_ALIGNED_STUB_BYTES,
};

static inline struct java_interpreter_registers java_interpreter_registers_of(const ucontext_t *context) {
    (void)context;
    return (struct java_interpreter_registers){0};
}

static inline bool java_is_before_frame(struct prober *prober, uintptr_t entry, uintptr_t pc) {
    (void)prober, (void)entry, (void)pc;
    return false;
}

static inline struct java_frame_shape java_shape_in_prologue(struct prober *prober, uintptr_t code, uintptr_t pc) {
    (void)prober, (void)code, (void)pc;
    return (struct java_frame_shape){0};
}

static inline bool java_correct_shape(struct prober *prober, uintptr_t pc, struct java_frame_shape *shape) {
    (void)prober, (void)pc, (void)shape;
    return false;
}

static inline enum java_flow java_flow_until(struct prober *prober, uintptr_t pc, uintptr_t end, uintptr_t *target) {
    (void)prober, (void)pc, (void)end, (void)target;
    return JAVA_FLOWS_ON;
}

static inline uintptr_t java_barrier_entry_offset(struct prober *prober, uintptr_t pc) {
    (void)prober, (void)pc;
    return 0;
}

static inline uintptr_t java_without_colour(uintptr_t reference) {
    (void)reference;
    return 0;
}
