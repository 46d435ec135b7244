// Code of each shape that naming has to tell apart. It is only ever read.
#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

namespace shop {

template <typename T> struct Basket {
    std::vector<T> items;
    __attribute__((noinline)) T total() {
        std::sort(items.begin(), items.end(), [](T a, T b) { return a > b; });
        T sum = 0;
        for (T item : items)
            sum += item * item;
        return sum;
    }
};

} // namespace shop

static __attribute__((noinline)) int hidden(int count) {
    std::map<int, std::string> names;
    for (int i = 0; i < count; i++)
        names[i] = std::to_string(i);
    return puts(names[1].c_str());
}

extern "C" __attribute__((noinline)) int exported(int count) {
    return hidden(count) + 1;
}

// As assembly often is: one function with unwind data but no size, and one with neither.
asm(".text\n"
    ".type sizeless, @function\n"
    "sizeless: .cfi_startproc; nop; nop; nop; ret; .cfi_endproc\n"
    ".type bare, @function\n"
    "bare: nop; nop; nop; ret\n");

int main(int count, char **) {
    shop::Basket<long> basket{std::vector<long>(count, 3)};
    return exported(static_cast<int>(basket.total()));
}
