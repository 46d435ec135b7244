// The second build also has the lines that start with "//+".

#[inline(always)]
fn black_box<T: Copy>(value: T) -> T {
    unsafe { std::ptr::read_volatile(&value) }
}

macro_rules! spin {
    ($factor:expr) => {{
        let mut sum = 1u64;
        let mut i = 0;
        while i < 100_000_000 {
            sum = black_box(sum.wrapping_mul($factor) ^ i);
            i += 1;
        }
        sum
    }};
}

//+ struct Gift;
//+ impl Gift { #[inline(never)] fn wrap(&self) { black_box(1); } }
struct Basket<T>(T);
struct Stock;

impl<T> Basket<T> {
    #[inline(never)]
    fn total(&self) -> u64 {
        spin!(31)
    }
}

impl Stock {
    #[inline(never)]
    fn total(&self) -> u64 {
        spin!(37)
    }
}

fn main() {
    //+ black_box(&(|| Gift.wrap()) as &dyn Fn())();
    let price: &dyn Fn() -> u64 = &|| spin!(41);
    for _ in 0..2 {
        black_box(black_box(price)() ^ Basket(1u8).total() ^ Stock.total());
    }
}
