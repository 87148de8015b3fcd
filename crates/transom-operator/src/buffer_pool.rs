//! A pool that keeps the buffers of closed windows, so that later windows can reuse them.

use std::collections::VecDeque;
use std::mem;

use transom_state::{Access, prefetch_address};

/// The most memory that one pool holds.
const MAX_BYTES: usize = 64 << 20;
/// The pool keeps buffers of up to 2^12 elements. Larger ones grow too seldom for reuse to matter.
const SIZES: usize = 13;

/// Empty buffers of `T`. Growing a buffer step by step costs more than filling it does.
#[derive(Debug)]
pub struct BufferPool<T> {
    /// The buffers, indexed by the binary logarithm of their capacity.
    by_size: [Vec<VecDeque<T>>; SIZES],
    bytes: usize,
}

impl<T> Default for BufferPool<T> {
    fn default() -> Self {
        Self { by_size: Default::default(), bytes: 0 }
    }
}

impl<T> BufferPool<T> {
    /// Adds `element` to `buffer`. A full buffer is first replaced by a larger one from the pool.
    #[inline(always)]
    pub(crate) fn push(&mut self, buffer: &mut VecDeque<T>, element: T) {
        if buffer.len() == buffer.capacity() {
            self.grow(buffer);
        }
        buffer.push_back(element);
    }

    /// The replacement is at most three size classes larger, so that a quiet key cannot hoard a
    /// busy key's memory.
    #[inline(never)]
    fn grow(&mut self, buffer: &mut VecDeque<T>) {
        let size = buffer.len().max(2).ilog2() as usize;
        if let Some(larger) =
            self.by_size.iter_mut().skip(size + 1).take(3).rev().find_map(Vec::pop)
        {
            self.bytes -= bytes_of(&larger);
            let mut outgrown = mem::replace(buffer, larger);
            buffer.append(&mut outgrown);
            self.recycle(&mut outgrown);
        } else if bytes_of(buffer) < 1024 {
            // Reallocating a small buffer costs far more than its bytes do, so small buffers grow
            // in larger steps.
            buffer.reserve(3 * buffer.len());
        }
    }

    /// Takes over the memory of a `buffer` that is no longer needed.
    #[inline]
    pub(crate) fn recycle(&mut self, buffer: &mut VecDeque<T>) {
        if let Some(size @ 2..SIZES) = buffer.capacity().checked_ilog2().map(|size| size as usize)
            && self.bytes + bytes_of(buffer) <= MAX_BYTES
        {
            self.bytes += bytes_of(buffer);
            buffer.clear();
            self.by_size[size].push(mem::take(buffer));
        }
    }
}

#[inline]
fn bytes_of<T>(buffer: &VecDeque<T>) -> usize {
    size_of::<VecDeque<T>>() + buffer.capacity() * size_of::<T>()
}

/// Prefetches where the next element will go or, for a firing, the first 4 KiB of elements.
#[inline(always)]
pub(crate) fn prefetch_buffer<T>(buffer: &VecDeque<T>, access: Access) {
    let (elements, _) = buffer.as_slices();
    match access {
        Access::Update => prefetch_address(elements.as_ptr_range().end.wrapping_add(1)),
        Access::Wake => (0..size_of_val(elements).min(4096))
            .step_by(64)
            .for_each(|at| prefetch_address(elements.as_ptr().wrapping_byte_add(at))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(pool: &mut BufferPool<u64>, elements: u64) -> VecDeque<u64> {
        let mut buffer = VecDeque::new();
        (0..elements).for_each(|element| pool.push(&mut buffer, element));
        buffer
    }

    #[test]
    fn a_full_buffer_moves_into_a_pooled_one_with_its_elements() {
        let mut pool = BufferPool::default();
        pool.recycle(&mut VecDeque::with_capacity(100));
        let buffer = filled(&mut pool, 17);
        assert_eq!((buffer.capacity(), buffer), (100, (0..17).collect()));
    }

    #[test]
    fn quiet_keys_do_not_hoard_the_buffers_of_a_busy_one() {
        let (mut pool, mut quiet) = (BufferPool::default(), Vec::new());
        for elements in (1..=40).cycle().take(400) {
            let mut busy = filled(&mut pool, 1000);
            pool.recycle(&mut busy);
            quiet.push(filled(&mut pool, elements));
        }
        assert!(quiet.iter().all(|buffer| buffer.capacity() <= 16 * buffer.len()));
        assert!(pool.bytes < 3 * 8 * 1000, "{} bytes", pool.bytes);
    }

    #[test]
    fn the_pool_is_bounded() {
        let mut pool = BufferPool::<u64>::default();
        for _ in 0..2 * MAX_BYTES / 32_000 {
            pool.recycle(&mut VecDeque::with_capacity(4000));
        }
        let elements: usize = pool.by_size.iter().flatten().map(VecDeque::capacity).sum();
        assert!((MAX_BYTES / 2..=MAX_BYTES).contains(&(8 * elements)));
    }
}
