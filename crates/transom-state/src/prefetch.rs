const CACHE_LINE: usize = 64;

/// Starts loading `value` into the processor's cache, up to its first 256 bytes, without waiting.
/// Any address will do.
#[inline(always)]
pub fn prefetch<T>(value: *const T) {
    prefetch_bytes(value.cast(), size_of::<T>());
}

#[inline(always)]
pub(crate) fn prefetch_bytes(start: *const u8, len: usize) {
    let last = len.clamp(1, 4 * CACHE_LINE) - 1;
    for line in 0..last.div_ceil(CACHE_LINE) + 1 {
        prefetch_address(start.wrapping_add(last.min(line * CACHE_LINE)));
    }
}

/// Starts loading one cache line.
#[inline(always)]
pub fn prefetch_address<T: ?Sized>(address: *const T) {
    branches::prefetch_read_data::<u8, 0>(address.cast());
}
