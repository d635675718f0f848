// Spends three quarters of its time in `heavy` and a quarter in `light`.

#[inline(always)]
fn black_box(mut value: u64) -> u64 {
    unsafe { std::arch::asm!("/* {0} */", inout(reg) value) };
    value
}

mod work {
    #[inline(always)]
    fn spin(rounds: u64) -> u64 {
        (0..rounds).fold(1u64, |x, i| {
            super::black_box(x.wrapping_mul(x).wrapping_add(i))
        })
    }

    #[inline(never)]
    pub fn heavy(unit: u64) -> u64 {
        spin(3 * unit)
    }

    #[inline(never)]
    pub fn light(unit: u64) -> u64 {
        spin(unit)
    }
}

fn main() {
    for round in 0..600 {
        let unit = black_box(50_000 + round * 7_919 % 100_000);
        black_box(work::heavy(unit) ^ work::light(unit));
    }
}
