/* references.h: follows references in the Java heap, from Java 21 on, beside the collector and unknown to it.
 * Signal-safe; any address may be junk. */
#pragma once

#include "agent/runtimes/java/layout.h"

#pragma GCC visibility push(hidden)

/* Call once, when the VM has started. The rest need a true answer first. */
bool java_references_learn(void);

/* ZGC moves objects while the app runs, frees their old places, and mends a reference only when it is next used. */
struct java_reference {
    uintptr_t object;
    bool may_have_moved;
};
struct java_reference java_reference_in(struct prober *prober, uintptr_t object, uint32_t field);

/* Whether the functions below work with this VM and its collector. */
bool java_heap_is_readable(void);

/* What is read of the heap holds only if the era is the same before and after, and is not JAVA_IN_PAUSE. */
#define JAVA_IN_PAUSE UINT64_MAX
uint64_t java_heap_era(void);

/* Where the object that a field refers to is now. 0 for null, and if `object` or `field` is 0. */
uintptr_t java_follow(struct prober *prober, uintptr_t object, uint32_t field);
/* The same for a field or an element at that address. */
uintptr_t java_follow_slot(struct prober *prober, uintptr_t slot);
/* The same for an OopHandle of the VM's at that address. */
uintptr_t java_follow_handle(struct prober *prober, uintptr_t handle);
uintptr_t java_class_of(struct prober *prober, uintptr_t object);

/* An array of references. The field of an element is first + index * step. */
struct java_array {
    uintptr_t object;
    uint32_t length, first, step;
};
/* Of length 0 if the object is no such array. */
struct java_array java_array_at(struct prober *prober, uintptr_t object);

/* ZGC's null has colour bits. The element must be readable. */
static inline bool java_element_is_null(const struct java_array *array, size_t index) {
    uintptr_t element = array->object + array->first + index * array->step;
    return array->step == WORD ? word_at(element) <= UINT16_MAX : int_at(element) == 0;
}

#pragma GCC visibility pop
