//! A hint to the processor.

const CACHE_LINE: usize = 64;

/// Starts to load all of `values` into the processor's cache.
#[inline]
pub(super) fn prefetch<T>(values: &[T]) {
    let start = values.as_ptr().cast::<u8>();
    for offset in (0..size_of_val(values) + CACHE_LINE).step_by(CACHE_LINE) {
        branches::prefetch_read_data::<u8, 0>(start.wrapping_add(offset));
    }
}
