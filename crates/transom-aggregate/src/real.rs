/// A number that statistics can be taken of.
pub trait Real {
    /// The nearest `f64`. Integers beyond 2^53 are rounded.
    fn to_f64(&self) -> f64;
}

macro_rules! real {
    ($($number:ty),+) => {$(
        impl Real for $number {
            #[inline]
            fn to_f64(&self) -> f64 {
                *self as f64
            }
        }
    )+};
}

real!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64);
