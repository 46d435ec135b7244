// The second build also has the lines that start with "//+".
#include <algorithm>
#include <ctime>
#include <functional>
#include <vector>

#define KEPT __attribute__((noinline))
//+ static auto unused = [] { return 1; };
static volatile unsigned long sink;

#define SPIN(rounds)                                                                                                   \
    for (int i = 0; i < (rounds); i++)                                                                                 \
    sink = sink * 31 + i

namespace shop {
template <typename T> struct Basket {
    KEPT void total() {
        SPIN(30000000 + (int)sizeof(T));
    }
};
struct Stock {
    KEPT void total() {
        SPIN(30000000);
    }
};
} // namespace shop

int main() {
    //+ std::function<void()> greet = [] { sink = unused(); };
    //+ greet();
    std::function<void()> price = []() KEPT { SPIN(30000000); };
    while (clock() < CLOCKS_PER_SEC * 6 / 10) {
        price();
        shop::Basket<long>().total();
        shop::Basket<char>().total();
        shop::Stock().total();
    }
}
