use std::{fmt, mem};

use datasketches::ddsketch::DdSketch;
use transom_core::{AggregateFunction, ConfigError, MergeAggregate, OrderFree};

use crate::{Project, Real};

/// Up to here the values themselves take less room than a sketch of them.
const EXACT_UP_TO: usize = 512;
const RELATIVE_ERROR: f64 = 0.005;

/// The value at position `floor(rank * (count - 1))` of the sorted values.
///
/// It is exact for up to 512 values, and beyond that within 0.5% of the true value, by DDSketch.
/// Values that are not finite are skipped.
#[derive(Clone, Copy, Debug)]
pub struct Quantile {
    rank: f64,
}

impl Project for Quantile {}

impl Quantile {
    /// The quantile at `rank`: 0.5 is the median.
    pub fn new(rank: f64) -> Result<Self, ConfigError> {
        let error = ConfigError::OutOfBounds { setting: "quantile", bounds: "from 0 to 1" };
        if (0.0..=1.0).contains(&rank) { Ok(Self { rank }) } else { Err(error) }
    }
}

/// The accumulator of [`Quantile`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct QuantileSketch {
    /// Empty once there is a sketch.
    exact: Vec<f64>,
    sketch: Option<Box<Sketch>>,
}

#[derive(Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(into = "Vec<u8>", try_from = "Vec<u8>"))]
struct Sketch(DdSketch);

impl Default for Sketch {
    fn default() -> Self {
        Self(DdSketch::new(RELATIVE_ERROR).expect("the error is within the sketch's bounds"))
    }
}

impl fmt::Debug for Sketch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Sketch of {} values", self.0.total_weight())
    }
}

impl From<Sketch> for Vec<u8> {
    fn from(sketch: Sketch) -> Self {
        sketch.0.serialize()
    }
}

impl TryFrom<Vec<u8>> for Sketch {
    type Error = String;

    /// Merging into a new sketch refuses one with other settings, which later merges rely on.
    fn try_from(bytes: Vec<u8>) -> Result<Self, String> {
        let mut sketch = Self::default();
        let merged = DdSketch::deserialize(&bytes).and_then(|stored| sketch.0.merge(&stored));
        merged.map(|()| sketch).map_err(|error| error.to_string())
    }
}

impl QuantileSketch {
    #[inline]
    fn add(&mut self, value: f64) {
        if self.sketch.is_none() && self.exact.len() < EXACT_UP_TO {
            self.exact.push(value);
        } else {
            self.sketch().update(value);
        }
    }

    #[inline]
    fn sketch(&mut self) -> &mut DdSketch {
        let sketch = &mut self.sketch.get_or_insert_default().0;
        mem::take(&mut self.exact).into_iter().for_each(|value| sketch.update(value));
        sketch
    }
}

impl<V: Real> AggregateFunction<V> for Quantile {
    type Accumulator = QuantileSketch;
    type Output = Option<f64>;

    const ORDER_FREE: Option<OrderFree<Self, V>> = OrderFree::PROMISED;

    #[inline]
    fn create_accumulator(&self) -> QuantileSketch {
        QuantileSketch::default()
    }

    #[inline]
    fn add(&self, values: &mut QuantileSketch, value: &V) {
        let value = value.to_f64();
        if value.is_finite() {
            values.add(value);
        }
    }

    fn get_result(&self, values: &QuantileSketch) -> Option<f64> {
        if let Some(sketch) = &values.sketch {
            return sketch.0.quantile(self.rank).ok()?;
        }
        let position = (self.rank * values.exact.len().checked_sub(1)? as f64) as usize;
        Some(*values.exact.clone().select_nth_unstable_by(position, f64::total_cmp).1)
    }

    fn describe(&self) -> String {
        format!("Quantile({})", self.rank)
    }
}

impl<V: Real> MergeAggregate<V> for Quantile {
    fn merge(&self, earlier: &mut QuantileSketch, later: QuantileSketch) {
        later.exact.into_iter().for_each(|value| earlier.add(value));
        if let Some(later) = later.sketch {
            earlier.sketch().merge(&later.0).expect("all sketches have the same settings");
        }
    }
}
