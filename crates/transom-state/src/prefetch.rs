const CACHE_LINE: usize = 64;

/// Starts loading up to the first 256 bytes of `value` into the processor's cache, without waiting.
/// The address need not be valid.
#[inline(always)]
pub fn prefetch<T>(value: *const T) {
    prefetch_start(value, size_of::<T>());
}

/// [`prefetch`] for the first `len` bytes.
#[inline(always)]
pub(crate) fn prefetch_start<T>(value: *const T, len: usize) {
    // An aligned word lies within one cache line, so it is enough to reach the start of the last
    // word.
    let (start, word) = (value.cast::<u8>(), align_of::<T>().min(CACHE_LINE));
    let last = (len.clamp(1, 4 * CACHE_LINE) - 1) / word * word;
    for line in 0..last.div_ceil(CACHE_LINE) + 1 {
        prefetch_address(start.wrapping_add(last.min(line * CACHE_LINE)));
    }
}

/// Starts loading one cache line.
#[inline(always)]
pub fn prefetch_address<T: ?Sized>(address: *const T) {
    branches::prefetch_read_data::<u8, 0>(address.cast());
}
