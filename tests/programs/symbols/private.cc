// Inlined functions that GCC gives no linkage name, as they are private to this file. It is only ever read.
#define INLINED __attribute__((always_inline))

static volatile int sink;

namespace shop {
namespace {
struct Till {
    INLINED void ring(int amount) {
        sink = amount;
    }
};
} // namespace

INLINED static inline void weigh(int amount) {
    sink = amount + 1;
    auto round_up = [](int grams) INLINED { sink = grams + 2; };
    round_up(amount);
}

extern "C" INLINED inline void in_c(int amount) {
    sink = amount + 3;
}

void check_out(int amount) {
    Till().ring(amount);
    weigh(amount);
    in_c(amount);
}
} // namespace shop
