//! Finds separators, quotes and line breaks.

use wide::u8x16;

/// An iterator over the positions of any of `N` byte values. It searches 64 bytes at a time, so
/// unlike `memchr` it stays fast when there is a match every few bytes.
pub(super) struct Scan<'a, const N: usize> {
    bytes: &'a [u8],
    needles: [u8x16; N],
    block: usize,
    mask: u64,
}

impl<'a, const N: usize> Scan<'a, N> {
    /// None of the `needles` may be zero.
    #[inline]
    pub(super) fn new(bytes: &'a [u8], needles: [u8; N]) -> Self {
        let mut scan = Self { bytes, needles: needles.map(u8x16::splat), block: 0, mask: 0 };
        scan.seek(0);
        scan
    }

    /// Continues the search at `position`.
    #[inline(always)]
    pub(super) fn seek(&mut self, position: usize) {
        self.block = position;
        let rest = self.bytes.get(position..).unwrap_or_default();
        self.mask = match rest.first_chunk() {
            Some(block) => self.search(block),
            None => self.search(&padded(rest)),
        };
    }

    #[inline(always)]
    fn search(&self, block: &[u8; 64]) -> u64 {
        block.as_chunks::<16>().0.iter().enumerate().fold(0, |mask, (i, lane)| {
            let lane = u8x16::from_array(*lane);
            let hits = self.needles.iter().fold(u8x16::ZERO, |hits, n| hits | lane.simd_eq(*n));
            mask | u64::from(hits.to_bitmask()) << (16 * i)
        })
    }
}

/// Returns 0, followed by the position after each occurrence of one of the `needles`.
#[inline]
pub(super) fn positions_after<const N: usize>(bytes: &[u8], needles: [u8; N]) -> Vec<u32> {
    let mut scan = Scan::new(bytes, needles);
    let mut positions = Vec::with_capacity(bytes.len() / 8 + 64);
    positions.push(0);
    for block in (0..bytes.len()).step_by(64) {
        scan.seek(block);
        let mut mask = scan.mask;
        // Always write eight positions and then truncate the excess, which avoids a branch that is
        // hard to predict.
        loop {
            let (mut length, mut eight) = (positions.len(), [0; 8]);
            for position in &mut eight {
                *position = block as u32 + mask.trailing_zeros() + 1;
                length += usize::from(mask != 0);
                mask &= mask.wrapping_sub(1);
            }
            positions.extend_from_slice(&eight);
            positions.truncate(length);
            if mask == 0 {
                break;
            }
        }
    }
    positions
}

#[cold]
fn padded(rest: &[u8]) -> [u8; 64] {
    let mut block = [0; 64];
    block[..rest.len()].copy_from_slice(rest);
    block
}

impl<const N: usize> Iterator for Scan<'_, N> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.mask == 0 {
            if self.block + 64 >= self.bytes.len() {
                return None;
            }
            self.seek(self.block + 64);
        }
        let position = self.block + self.mask.trailing_zeros() as usize;
        self.mask &= self.mask - 1;
        Some(position)
    }
}
