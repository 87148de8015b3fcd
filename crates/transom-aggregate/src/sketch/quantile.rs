#[cfg(feature = "serde")]
mod stored;

use std::{fmt, mem};

use datasketches::ddsketch::{DdSketch, DdSketchBuilder, MappingKind, StoreKind};
use transom_core::{AggregateFunction, ConfigError, MergeAggregate, OrderFree};

use crate::{Project, Real};

/// Up to this many values take less room than a sketch of them.
const EXACT_UP_TO: usize = 512;
const RELATIVE_ERROR: f64 = 0.005;

/// The nearest-rank quantile, as SQL's `percentile_disc`: the smallest value such that at least the
/// share `rank` of all values is no greater. The 0.99 quantile of 10, 12 and 9000 is 9000.
///
/// It is exact for up to 512 values, and beyond that within 0.5% of the true value, by DDSketch.
/// The sketch takes about 2 KiB for each decade that the values span. Values that are not finite
/// are skipped.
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

    /// The quantile's position among `count` sorted values, from 1. `count` is not 0.
    fn position(&self, count: u64) -> u64 {
        // The product may be rounded across a whole number: 0.07 * 100 is above 7. The quotient
        // 7 / 100 is rounded just as the literal 0.07 was, so comparing those two settles it.
        let product = (self.rank * count as f64) as u64;
        let reaches_rank = |&position: &u64| position as f64 / count as f64 >= self.rank;
        (product.max(1)..count).find(reaches_rank).unwrap_or(count)
    }
}

/// The accumulator of [`Quantile`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct QuantileSketch {
    /// The values themselves. This is empty once there is a sketch.
    exact: Vec<f64>,
    sketch: Option<Box<Sketch>>,
}

#[derive(Clone)]
struct Sketch(DdSketch);

impl Default for Sketch {
    fn default() -> Self {
        // The default store keeps nine decades below the largest value and lumps the rest together,
        // so that one huge outlier would ruin the median.
        let store = StoreKind::UnboundedDense;
        let builder = DdSketchBuilder::new(RELATIVE_ERROR).mapping(MappingKind::Cubic).store(store);
        Self(builder.build().expect("the error is within the sketch's bounds"))
    }
}

impl fmt::Debug for Sketch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Sketch of {} values", self.0.total_weight())
    }
}

impl QuantileSketch {
    /// Forgets all values, and keeps the memory of the exact ones.
    #[inline]
    pub fn clear(&mut self) {
        self.exact.clear();
        self.sketch = None;
    }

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
        let sketch = self.sketch.get_or_insert_with(|| {
            let mut sketch = Box::<Sketch>::default();
            mem::take(&mut self.exact).into_iter().for_each(|value| sketch.0.update(value));
            sketch
        });
        &mut sketch.0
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
        if let Some(Sketch(sketch)) = values.sketch.as_deref() {
            let last = sketch.total_weight().checked_sub(1)?;
            // The sketch returns the value at the index `floor(rank * last)`. Aiming at the middle
            // between two indices keeps rounding from choosing the one below.
            let rank = match self.position(last + 1) - 1 {
                0 => 0.0,
                index => ((index as f64 + 0.5) / last as f64).min(1.0),
            };
            return sketch.quantile(rank).ok()?;
        }
        if values.exact.len() <= 1 {
            return values.exact.first().copied();
        }
        let index = self.position(values.exact.len() as u64) as usize - 1;
        Some(*values.exact.clone().select_nth_unstable_by(index, f64::total_cmp).1)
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
