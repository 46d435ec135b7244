// C++: new and delete, templates, exceptions, and a heap that destructors empty at exit.
#include <ctime>
#include <execinfo.h>
#include <memory>
#include <stdexcept>
#include <vector>

extern "C" void __register_frame(void *);

namespace shop {

struct Item {
    char bytes[64 * 1024];
};

std::vector<std::unique_ptr<Item>> cache;

template <typename T> __attribute__((noipa)) void fill(int count) {
    while (count--)
        cache.emplace_back(new T);
}

__attribute__((noipa)) void churn() {
    for (int i = 0; i < 128 * 1024; i++) {
        char *volatile bytes = new char[8192];
        delete[] bytes;
    }
}

__attribute__((noipa)) void refuse(int depth) {
    std::vector<int> held(1000);
    void *frames[64];
    if (depth == 0 && backtrace(frames, 64) > 0)
        throw std::runtime_error("no");
    refuse(depth - 1);
}

} // namespace shop

int main() {
    // One common entry and no functions. Registering it, as a JIT does, makes libgcc's unwinder take a mutex.
    alignas(8) static unsigned char frames[24] = {12, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16};
    __register_frame(frames);
    shop::fill<shop::Item>(16 * 1024);
    shop::churn();
    for (std::clock_t end = std::clock() + CLOCKS_PER_SEC / 3; std::clock() < end;) {
        try {
            shop::refuse(20);
        } catch (const std::runtime_error &) {
        }
    }
    try {
        char *volatile bytes = new char[1UL << 60];
        return bytes != nullptr;
    } catch (const std::bad_alloc &) {
    }
}
