/* A library for loader.c. The second build also has the lines that start with "//+". */
unsigned long codec_run(unsigned long rounds);
//+ unsigned long codec_version(unsigned long at) { return at * at + 2; }

static __attribute__((noinline)) unsigned long squeeze(unsigned long rounds) {
    volatile unsigned long sum = 0;
    while (rounds--)
        sum += rounds;
    return sum;
}

unsigned long codec_run(unsigned long rounds) {
    return squeeze(rounds) + 1;
}

void Java_Loader_run(void);
void Java_Loader_run(void) {
    for (int round = 0; round < 300; round++)
        codec_run(1000000);
}
