//! Short texts as integers. Copying or comparing a few bytes of unknown length would take a call.

/// The first 16 of `bytes` as a little-endian integer, with zeros in place of those that it lacks.
#[inline(always)]
pub fn first_sixteen(bytes: &[u8]) -> u128 {
    /// The first and the last `N` bytes, which overlap unless there are twice as many.
    #[inline(always)]
    fn ends<const N: usize>(bytes: &[u8], load: impl Fn([u8; N]) -> u128) -> Option<u128> {
        Some(load(*bytes.first_chunk()?) | load(*bytes.last_chunk()?) << (8 * (bytes.len() - N)))
    }
    match bytes.len() {
        16.. => ends(&bytes[..16], u128::from_le_bytes),
        8.. => ends(bytes, |it| u64::from_le_bytes(it).into()),
        4.. => ends(bytes, |it| u32::from_le_bytes(it).into()),
        2.. => ends(bytes, |it| u16::from_le_bytes(it).into()),
        _ => bytes.first().map(|&only| only.into()),
    }
    .unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_is_padded_with_zeros() {
        let bytes = Vec::from_iter(200..220);
        for length in 0..bytes.len() {
            let padded = [&bytes[..length], &[0; 16]].concat();
            assert_eq!(first_sixteen(&bytes[..length]).to_le_bytes(), padded[..16]);
        }
    }
}
