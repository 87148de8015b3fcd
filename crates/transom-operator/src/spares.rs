//! The buffers of closed windows, for the next windows to fill.

use std::collections::VecDeque;
use std::mem;

use transom_state::{Access, prefetch_address};

/// The most that the spares of one job hold.
const MAX_BYTES: usize = 64 << 20;
/// A larger buffer would mostly be wasted on the window that gets it.
const MAX_BYTES_EACH: usize = 64 << 10;

/// Empty buffers of `T`. Growing a buffer step by step costs twice as much as filling it does.
#[derive(Debug)]
pub struct Spares<T> {
    /// Those of closed windows.
    buffers: Vec<VecDeque<T>>,
    /// Those that were outgrown. A window often opens before the last has closed, and starts in one.
    starters: Vec<VecDeque<T>>,
    bytes: usize,
}

impl<T> Default for Spares<T> {
    fn default() -> Self {
        Self { buffers: Vec::new(), starters: Vec::new(), bytes: 0 }
    }
}

impl<T> Spares<T> {
    /// Adds `element` to `buffer`, which moves into a spare if it is full.
    #[inline(always)]
    pub(crate) fn push(&mut self, buffer: &mut VecDeque<T>, element: T) {
        if buffer.len() == buffer.capacity() {
            self.grow(buffer);
        }
        buffer.push_back(element);
    }

    #[inline(never)]
    fn grow(&mut self, buffer: &mut VecDeque<T>) {
        let starter = if buffer.is_empty() { self.starters.pop() } else { None };
        if let Some(spare) = starter.or_else(|| self.buffers.pop()) {
            self.bytes -= bytes_of(&spare);
            if spare.capacity() > buffer.len() {
                let mut outgrown = mem::replace(buffer, spare);
                buffer.append(&mut outgrown);
                if outgrown.capacity() > 0 && self.starters.len() < self.buffers.capacity() {
                    self.bytes += bytes_of(&outgrown);
                    self.starters.push(outgrown);
                }
                return;
            }
        }
        // Moving a small buffer costs far more than its bytes do, so those grow in larger steps.
        if bytes_of(buffer) < 1024 {
            buffer.reserve(3 * buffer.len());
        }
    }

    /// Takes over the memory of a `buffer` that is no longer needed, if it was put to good use.
    /// Otherwise every window would in time have the largest buffer that any had needed.
    #[inline]
    pub(crate) fn recycle(&mut self, buffer: &mut VecDeque<T>) {
        let bytes = bytes_of(buffer);
        if buffer.len() >= buffer.capacity().div_ceil(4).max(1)
            && bytes <= MAX_BYTES_EACH
            && self.bytes + bytes <= MAX_BYTES
        {
            buffer.clear();
            self.buffers.push(mem::take(buffer));
            self.bytes += bytes;
        }
    }
}

#[inline]
fn bytes_of<T>(buffer: &VecDeque<T>) -> usize {
    size_of::<VecDeque<T>>() + buffer.capacity() * size_of::<T>()
}

/// Starts fetching the place of the next element, or the first page of elements for a firing.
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

    fn filled(spares: &mut Spares<u64>, elements: u64) -> VecDeque<u64> {
        let mut buffer = VecDeque::new();
        (0..elements).for_each(|element| spares.push(&mut buffer, element));
        buffer
    }

    #[test]
    fn a_full_buffer_moves_into_a_spare_with_its_elements() {
        let mut spares = Spares::default();
        let (mut small, mut large) = (filled(&mut spares, 4), filled(&mut spares, 500));
        let capacity = large.capacity();
        spares.recycle(&mut large);
        spares.push(&mut small, 4);
        assert_eq!((small.capacity(), small), (capacity, (0..5).collect()));
    }

    #[test]
    fn a_hot_key_does_not_make_every_buffer_large() {
        let mut spares = Spares::default();
        for _ in 0..100 {
            let mut open = Vec::from_iter((0..50).map(|_| filled(&mut spares, 2)));
            open.push(filled(&mut spares, 1000));
            open.iter_mut().for_each(|buffer| spares.recycle(buffer));
        }
        assert!(spares.bytes < 3 * 8 * 1000, "{} bytes", spares.bytes);
    }

    #[test]
    fn spares_are_bounded() {
        let mut spares = Spares::default();
        for _ in 0..2 * MAX_BYTES / 32_000 {
            spares.recycle(&mut vec![0u8; 32_000].into());
        }
        assert!(spares.buffers.iter().map(VecDeque::capacity).sum::<usize>() <= MAX_BYTES);
    }
}
