/* classes.h: finds the JDK's classes and the offsets of their fields in the VM's memory, from Java 21 on. JNI would
 * initialise a class to tell us, and needs a Java thread. Any address may be junk. */
#pragma once

#include "agent/runtimes/java/layout.h"

#pragma GCC visibility push(hidden)

/* `name` is as in "java/lang/Thread". */
bool java_class_is(struct prober *prober, uintptr_t class, const char *name);

/* Of a field that the class itself declares; or 0. A static one is in the class's Class object. */
uint32_t java_field_offset(uintptr_t class, const char *name);
/* Fields that the VM has added have no name in the class, so they go by their order. */
uint32_t java_added_field_offset(uintptr_t class, uint32_t index);

/* Keeps up with the classes that a loader defines, without loading any. */
struct java_class_watch {
    uintptr_t loader, newest_seen;
    size_t count; /* up to 64 */
    const char *const *names;
    uintptr_t *classes; /* for each name; 0 until it is loaded */
};
void java_classes_catch_up(struct java_class_watch *watch);

#pragma GCC visibility pop
