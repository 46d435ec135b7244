// Rust: threads, a contended Mutex, an idle channel, a leak and a caught panic.
use std::sync::{mpsc, Arc, Mutex};
use std::{thread, time::Duration};

#[inline(never)]
fn checksum(seed
            : u64)
    ->u64{(0..60_000_000u64).fold(seed, | sum, i | (sum ^ i).wrapping_mul(0x100000001b3).rotate_left(5))}

#[inline(never)]
fn update(total
          : &Mutex<u64>, amount
          : u64) {
    let mut held = total.lock().unwrap();
    thread::sleep(Duration::from_millis(200));
    *held ^= amount;
}

#[inline(never)]
fn remember()->usize {
    Box::leak(vec ![1u8; 32 << 20].into_boxed_slice()).iter().map(| &byte | byte as usize).sum()
}

fn main() {
    let(sender, receiver) = mpsc::channel::<()>();
    let idle = thread::spawn(move || receiver.recv().is_err());
    let total = Arc::new (Mutex::new (0));
    let workers : Vec<_> = (0..3)
                               .map(| seed |
                                    {
                                        let total = total.clone();
                                        thread::spawn(move || update(&total, checksum(seed)))
                                    })
                               .collect();
    workers.into_iter().for_each(| worker | worker.join().unwrap());
    drop(sender);
    std::panic::set_hook(Box::new (| _ | ()));
    let caught = std::panic::catch_unwind(|| panic !()).is_err();
    println !("{} {} {} {}", total.lock().unwrap(), remember(), caught, idle.join().unwrap());
}
