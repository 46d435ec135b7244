// Serves a light, steady load for ever.
use std::{thread, time::Duration};

#[inline(never)]
fn handle_order(number: u64) -> u64 {
    (0..4_000_000u64).fold(number, |sum, item| (sum ^ item).wrapping_mul(0x100000001b3).rotate_left(5))
}

fn main() {
    let mut order = 1;
    while order != 0 {
        order = handle_order(order);
        thread::sleep(Duration::from_millis(100));
    }
}
