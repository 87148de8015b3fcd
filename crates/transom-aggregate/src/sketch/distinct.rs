use std::fmt;
use std::hash::{Hash, Hasher};

use datasketches::hll::{HllSketch, HllType, HllUnion};
use transom_core::{AggregateFunction, MergeAggregate, OrderFree};

use crate::{Project, StableHash};

/// 2^12 registers: 4 KiB, and a standard error of 1.6%.
const LOG_REGISTERS: u8 = 12;

/// The approximate number of different values, by HyperLogLog. It is all but exact up to a few
/// hundred, then has a standard error of 1.6%, and takes at most 4 KiB. It counts values that
/// have [`StableHash`].
#[derive(Clone, Copy, Debug, Default)]
pub struct ApproxDistinct;

impl Project for ApproxDistinct {}

/// The accumulator of [`ApproxDistinct`].
#[derive(Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(into = "Vec<u8>", try_from = "Vec<u8>"))]
pub struct DistinctSketch(HllUnion);

impl Default for DistinctSketch {
    fn default() -> Self {
        Self(HllUnion::new(LOG_REGISTERS).expect("the size is within the sketch's bounds"))
    }
}

impl fmt::Debug for DistinctSketch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DistinctSketch").field(&self.0.composite_estimate()).finish()
    }
}

/// The bytes are in Apache DataSketches' versioned format for HyperLogLog, which its libraries in all
/// languages share.
impl From<DistinctSketch> for Vec<u8> {
    fn from(sketch: DistinctSketch) -> Self {
        sketch.0.serialize(HllType::Hll8)
    }
}

impl TryFrom<Vec<u8>> for DistinctSketch {
    type Error = String;

    /// No bytes at all are an empty sketch.
    fn try_from(bytes: Vec<u8>) -> Result<Self, String> {
        let mut sketch = Self::default();
        if bytes.is_empty() {
            return Ok(sketch);
        }
        sketch.0.update(&HllSketch::deserialize(&bytes).map_err(|error| error.to_string())?);
        Ok(sketch)
    }
}

/// Hands a value's stable bytes to the sketch, whose interface takes `Hash`.
struct Stable<'a, V>(&'a V);

impl<V: StableHash> Hash for Stable<'_, V> {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.stable_hash(hasher);
    }
}

impl<V: StableHash> AggregateFunction<V> for ApproxDistinct {
    type Accumulator = DistinctSketch;
    type Output = u64;

    const ORDER_FREE: Option<OrderFree<Self, V>> = OrderFree::PROMISED;

    fn create_accumulator(&self) -> DistinctSketch {
        DistinctSketch::default()
    }

    #[inline]
    fn add(&self, sketch: &mut DistinctSketch, value: &V) {
        sketch.0.update_value(Stable(value));
    }

    /// The library's default estimate is a little closer, but depends on the order of arrival.
    fn get_result(&self, sketch: &DistinctSketch) -> u64 {
        sketch.0.composite_estimate().round() as u64
    }

    fn describe(&self) -> String {
        "ApproxDistinct".to_owned()
    }
}

impl<V: StableHash> MergeAggregate<V> for ApproxDistinct {
    fn merge(&self, earlier: &mut DistinctSketch, later: DistinctSketch) {
        earlier.0.update(&later.0.to_sketch(HllType::Hll8));
    }
}
