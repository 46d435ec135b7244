#pragma once

#define VDSO_CLOCK_FUNCTION "__vdso_clock_gettime"
#define SIGNAL_ENTRY __attribute__((force_align_arg_pointer)) /* QEMU before 8 enters with the stack 8 bytes off */
#define SECCOMP_MACHINE AUDIT_ARCH_X86_64
#define RELOCATION_OF_CALL R_X86_64_JUMP_SLOT
#define RELOCATION_OF_ADDRESS R_X86_64_GLOB_DAT
