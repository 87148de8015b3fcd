//! A quantile sketch as bytes.
//!
//! It is written in Datadog's binary encoding of DDSketch, which the Java and Go libraries share.
//! Format version 1 held the encoding of `datasketches` 0.8. That crate reserves the right to change
//! it, so this module reads it without the crate's help.

use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Sketch;

/// How a sketch of format version 1 starts. No sketch in Datadog's encoding starts with 3.
const VERSION_1: [u8; 3] = [3, 1, 25];

impl Serialize for Sketch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize_datadog_binary().map_err(S::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Sketch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = Vec::<u8>::deserialize(deserializer)?;
        if let Some(rest) = bytes.strip_prefix(&VERSION_1) {
            let sketch = read_version_1(&mut Reader(rest));
            return sketch.ok_or_else(|| D::Error::custom("a quantile sketch is malformed"));
        }
        // Merging into a new sketch refuses one with other settings, which later merges rely on.
        let mut sketch = Self::default();
        sketch.0.merge_datadog_binary(&bytes).map_err(D::Error::custom)?;
        Ok(sketch)
    }
}

/// Builds the sketch again from its exact extremes and one value for each bucket.
fn read_version_1(input: &mut Reader<'_>) -> Option<Sketch> {
    let _flags_and_settings = input.take::<5>()?;
    let (gamma, _index_offset) = (input.float()?, input.float()?);
    let (min, max, _sum) = (input.float()?, input.float()?, input.float()?);
    let zeros = (0.0, input.unsigned()?);
    let (negative, positive) = (input.buckets()?, input.buckets()?);

    let negative = negative.iter().rev().map(|&(index, count)| (-middle_of(index, gamma), count));
    let positive = positive.iter().map(|&(index, count)| (middle_of(index, gamma), count));
    let mut values = Vec::from_iter(negative.chain([zeros]).chain(positive).filter(|it| it.1 > 0));
    let total = values.iter().try_fold(0u64, |total, &(_, count)| total.checked_add(count));
    if total.is_none() || !input.0.is_empty() {
        return None;
    }

    // The extremes are added as themselves, in place of one count of the outermost buckets.
    values.first_mut()?.1 -= 1;
    let last = values.last_mut()?;
    last.1 = last.1.checked_sub(1)?;
    let mut sketch = Sketch::default();
    for (value, count) in values.into_iter().chain([(min, 1), (max, 1)]) {
        sketch.0.update_with_weight(value.max(min).min(max), count);
    }
    Some(sketch)
}

/// A value near the middle of a bucket of DDSketch's cubic mapping.
///
/// That mapping approximates the binary logarithm of `2^e * (1 + s)` by `e + cubic(s)`, and cuts it
/// into buckets of width `log2(gamma)`.
fn middle_of(index: i64, gamma: f64) -> f64 {
    let cubic = |s: f64| ((6.0 / 35.0 * s - 3.0 / 5.0) * s + 10.0 / 7.0) * s;
    let logarithm = (index as f64 + 0.5) * gamma.log2();
    let exponent = logarithm.floor();
    // The slope of `cubic` is between 0.7 and 1.5, so each step more than halves the error.
    let s = (0..32).fold(0.5, |s, _| s - (cubic(s) - (logarithm - exponent)));
    exponent.exp2() * (1.0 + s)
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*bytes)
    }

    fn float(&mut self) -> Option<f64> {
        self.take().map(f64::from_le_bytes)
    }

    /// A varint: seven bits to a byte, lowest first, and all eight bits in a ninth byte.
    fn unsigned(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..56).step_by(7) {
            let [byte] = self.take()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        self.take().map(|[byte]| value | u64::from(byte) << 56)
    }

    /// A varint in zigzag encoding.
    fn signed(&mut self) -> Option<i64> {
        self.unsigned().map(|value| (value >> 1).cast_signed() ^ -(value & 1).cast_signed())
    }

    /// The index and count of each bucket of one sign, in ascending order.
    fn buckets(&mut self) -> Option<Vec<(i64, u64)>> {
        let (has_steps, has_counts) = match self.take()? {
            [0] => return Some(Vec::new()),
            [1] => (false, true),
            [2] => (true, false),
            [3] => (true, true),
            _ => return None,
        };
        let (mut index, mut buckets) = (0i64, Vec::new());
        for number in 0..self.unsigned()? {
            let step = if has_steps || number == 0 { self.signed()? } else { 1 };
            index = index.checked_add(step)?;
            buckets.push((index, if has_counts { self.unsigned()? } else { 1 }));
        }
        Some(buckets)
    }
}
