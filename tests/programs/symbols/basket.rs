// Rust code to name. It is only ever read.
mod shop {
    pub struct Basket<T>(pub Vec<T>);

    impl<T: Ord + Copy> Basket<T> {
        #[inline(never)]
        pub fn dearest(&mut self) -> Option<T> {
            self.0.sort();
            self.0.last().copied()
        }
    }
}

fn main() {
    println!("{:?}", shop::Basket(std::env::args().map(|word| word.len()).collect()).dearest());
}
