/* abi.h: what the kernel and the loader call things on this architecture. Each namesake defines:
 *
 *   VDSO_CLOCK_FUNCTION      the vDSO's name for clock_gettime
 *   SIGNAL_ENTRY             goes before a function that the kernel enters as a signal handler
 *   SECCOMP_MACHINE          the `arch` that a seccomp filter sees
 *   RELOCATION_OF_CALL       the type of the slot through which an object calls an imported function
 *   RELOCATION_OF_ADDRESS    the type of the slot from which it takes an import's address */
#pragma once

#include <elf.h>
#include <linux/audit.h>

#include "agent/arch/arch.h"

#include ARCH_FILE(abi.h)
