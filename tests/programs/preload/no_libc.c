/* A dynamic program that links no libc. It exits with 7. */
__attribute__((noreturn)) void begin(void);

void begin(void) {
    for (;;)
        __asm__ volatile("syscall" : : "a"(231), "D"(7)); /* exit_group */
}
