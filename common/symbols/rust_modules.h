/* rust_modules.h: the module that a Rust source file stands for, by the language's rules and Cargo's layout. With
 * `line-tables-only`, nothing else says where an inlined function is from. */
#pragma once

#include <stddef.h>

/* Writes "core::ptr::" for ".../library/core/src/ptr/mod.rs", or "" if the path does not say. `unit` is the name of the
 * compilation unit, and `folder` the one that it was compiled in, or NULL. */
void rust_module_of_file(const char *path, const char *unit, const char *folder, char *out, size_t size);
