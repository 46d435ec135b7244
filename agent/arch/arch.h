/* arch.h: chooses the architecture. Each header of this folder states an interface, and takes its instructions and
 * register names from a namesake in x86_64/ or arm64/:  #include ARCH_FILE(system.h) */
#pragma once

#if defined(__x86_64__)
#define ARCH_FOLDER x86_64
#elif defined(__aarch64__)
#define ARCH_FOLDER arm64
#else
#error "podprof runs on x86-64 and arm64"
#endif

#define ARCH_QUOTE(path) #path
#define ARCH_EXPAND_AND_QUOTE(path) ARCH_QUOTE(path)
// clang-format off
// NOLINTNEXTLINE(bugprone-macro-parentheses): a path, not an expression
#define ARCH_FILE(name) ARCH_EXPAND_AND_QUOTE(agent/arch/ARCH_FOLDER/name)
// clang-format on
