//! The accumulator of any stock aggregate, chosen at run time.

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use transom::AccumulatorSize;
use transom::aggregate::{
    ApproxDistinct, Average, Distinct, DistinctSketch, First, Last, Max, Min, Moments, Quantile,
    QuantileSketch, Variance,
};
use transom::prelude::*;
use transom_io::{Cell, Number, Stamp, Total};

use super::spec::Function;
use crate::element::Element;
use crate::key::{Key, KeyBytes};

/// Which [`Slot`] a function needs. Functions that need the same one of a column share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Sum,
    Min,
    Max,
    Moments,
    Quantiles,
    Count,
    First,
    Last,
    Distinct,
    Sketch,
}

impl Kind {
    pub(super) fn is_extreme(self) -> bool {
        matches!(self, Self::Min | Self::Max)
    }

    #[inline]
    pub(super) fn size(self) -> AccumulatorSize {
        match self {
            Self::Distinct => AccumulatorSize::Sets,
            Self::Quantiles | Self::Sketch => AccumulatorSize::Large,
            _ => AccumulatorSize::Small,
        }
    }

    pub(super) fn takes_numbers(self) -> bool {
        matches!(self, Self::Sum | Self::Min | Self::Max | Self::Moments | Self::Quantiles)
    }
}

impl Function {
    pub(super) fn keeps(self) -> Kind {
        match self {
            Self::Sum | Self::Avg => Kind::Sum,
            Self::Min => Kind::Min,
            Self::Max => Kind::Max,
            Self::Stddev => Kind::Moments,
            Self::Quantile(_) => Kind::Quantiles,
            Self::Count => Kind::Count,
            Self::First => Kind::First,
            Self::Last => Kind::Last,
            Self::Distinct => Kind::Distinct,
            Self::ApproxDistinct => Kind::Sketch,
        }
    }
}

/// Orders rows by their time to the nanosecond, and then as they were read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "StoredRank", into = "StoredRank")]
pub(super) struct Rank {
    stamp: Stamp,
    position: u64,
}

/// The milliseconds, and the position plus the nanoseconds times 2⁶⁴. postcard encodes an integer
/// alike at any width, so this also reads the `u64` position of format version 1.
type StoredRank = (Timestamp, u128);

impl From<Rank> for StoredRank {
    fn from(Rank { stamp, position }: Rank) -> Self {
        (stamp.millis, u128::from(stamp.nanos) << 64 | u128::from(position))
    }
}

impl From<StoredRank> for Rank {
    fn from((millis, rest): StoredRank) -> Self {
        Self { stamp: Stamp { millis, nanos: (rest >> 64) as u32 }, position: rest as u64 }
    }
}

type Leader = Option<(Rank, Key)>;

/// What is larger than a sum is boxed, so that it costs other jobs nothing. Checkpoints hold the
/// number of the variant, so a new one goes last.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Slot {
    Sum((u64, Total)),
    Min(Option<Number>),
    Max(Option<Number>),
    Moments(Box<Moments>),
    Quantiles(Box<QuantileSketch>),
    Count(u64),
    First(Box<Leader>),
    Last(Box<Leader>),
    Distinct(Box<HashSet<Key>>),
    Sketch(Box<DistinctSketch>),
}

/// A text, and the rank of its row.
struct Ranked<'a>(Rank, &'a KeyBytes);

fn first<'a>() -> impl MergeAggregate<Ranked<'a>, Accumulator = Leader> {
    First::by(|it: &Ranked<'_>| it.0, |it| it.1.to_owned()).without_ties()
}

fn last<'a>() -> impl MergeAggregate<Ranked<'a>, Accumulator = Leader> {
    Last::by(|it: &Ranked<'_>| it.0, |it| it.1.to_owned()).without_ties()
}

fn quantile(
    rank: f64,
) -> impl MergeAggregate<f64, Accumulator = QuantileSketch, Output = Option<f64>> {
    Quantile::new(rank).expect("the rank was checked as it was parsed")
}

impl Slot {
    #[inline]
    pub(super) fn new(kind: Kind) -> Self {
        match kind {
            Kind::Sum => Self::Sum(Default::default()),
            Kind::Min => Self::Min(None),
            Kind::Max => Self::Max(None),
            Kind::Moments => Self::Moments(Box::default()),
            Kind::Quantiles => Self::Quantiles(Box::default()),
            Kind::Count => Self::Count(0),
            Kind::First => Self::First(Box::default()),
            Kind::Last => Self::Last(Box::default()),
            Kind::Distinct => Self::Distinct(Box::default()),
            Kind::Sketch => Self::Sketch(Box::default()),
        }
    }

    /// Adds the row's cell of `column`, unless it is empty.
    #[inline(always)]
    pub(super) fn add(&mut self, row: &Element, column: usize) {
        let Self::Sum(sum) = self else { return self.add_other(row, column) };
        if let Some(number) = row.batch().0.number(column, row.index()) {
            Average.add(sum, &number);
        }
    }

    fn add_other(&mut self, row: &Element, column: usize) {
        let (batch, index) = (&row.batch().0, row.index());
        let number = || batch.number(column, index);
        let float = || number().map(Number::to_f64);
        let text = || batch.text(column, index).map(KeyBytes::new);
        let rank = || Rank { stamp: batch.stamp(index), position: row.position() };
        let ranked = || text().map(|text| Ranked(rank(), text));
        match self {
            Self::Sum(sum) => number().map(|number| Average.add(sum, &number)),
            Self::Min(min) => number().map(|number| Min.add(min, &number)),
            Self::Max(max) => number().map(|number| Max.add(max, &number)),
            Self::Moments(moments) => float().map(|float| Variance::SAMPLE.add(moments, &float)),
            Self::Quantiles(values) => float().map(|float| quantile(0.0).add(values, &float)),
            Self::Count(count) => text().map(|_| *count += 1),
            Self::First(leader) => ranked().map(|ranked| first().add(leader, &ranked)),
            Self::Last(leader) => ranked().map(|ranked| last().add(leader, &ranked)),
            Self::Distinct(seen) => {
                let new = text().filter(|text| !seen.contains(*text));
                new.map(|text| Distinct.add(seen, &text.to_owned()))
            }
            Self::Sketch(sketch) => text().map(|text| ApproxDistinct.add(sketch, &text)),
        };
    }

    #[inline]
    pub(super) fn merge(&mut self, later: Self) {
        match (self, later) {
            (Self::Sum(a), Self::Sum(b)) => MergeAggregate::<Number>::merge(&Average, a, b),
            (Self::Min(a), Self::Min(b)) => Min.merge(a, b),
            (Self::Max(a), Self::Max(b)) => Max.merge(a, b),
            (Self::Moments(a), Self::Moments(b)) => {
                MergeAggregate::<f64>::merge(&Variance::SAMPLE, a, *b)
            }
            (Self::Quantiles(a), Self::Quantiles(b)) => quantile(0.0).merge(a, *b),
            (Self::Count(a), Self::Count(b)) => *a += b,
            (Self::First(a), Self::First(b)) => first().merge(a, *b),
            (Self::Last(a), Self::Last(b)) => last().merge(a, *b),
            (Self::Distinct(a), Self::Distinct(b)) => Distinct.merge(a, *b),
            (Self::Sketch(a), Self::Sketch(b)) => {
                MergeAggregate::<&KeyBytes>::merge(&ApproxDistinct, a, *b)
            }
            _ => unreachable!("all accumulators of a job have the same slots"),
        }
    }

    #[inline]
    pub(super) fn result(&self, function: Function) -> Cell<'static> {
        let cell = match (self, function) {
            (Self::Sum(sum), Function::Avg) => {
                AggregateFunction::<Number>::get_result(&Average, sum).map(Cell::Float)
            }
            (Self::Sum((count, sum)), _) => (*count > 0).then(|| Cell::Exact(sum.clone())),
            (Self::Min(best) | Self::Max(best), _) => best.map(|best| Cell::Exact(best.into())),
            (Self::Moments(moments), _) => {
                let variance = AggregateFunction::<f64>::get_result(&Variance::SAMPLE, moments);
                variance.map(|variance| Cell::Float(variance.sqrt()))
            }
            (Self::Quantiles(values), Function::Quantile(rank)) => {
                quantile(rank).get_result(values).map(Cell::Float)
            }
            (Self::Quantiles(_), _) => unreachable!("only a quantile keeps them"),
            (Self::Count(count), _) => Some(Cell::Count(*count)),
            (Self::First(leader) | Self::Last(leader), _) => {
                leader.as_ref().as_ref().map(|(_, text)| Cell::Text(text.bytes().to_vec().into()))
            }
            (Self::Distinct(seen), _) => Some(Cell::Count(Distinct.get_result(seen))),
            (Self::Sketch(sketch), _) => Some(Cell::Count(
                AggregateFunction::<&KeyBytes>::get_result(&ApproxDistinct, sketch),
            )),
        };
        cell.unwrap_or(Cell::Empty)
    }
}
