//! The accumulator of any stock aggregate, chosen at run time.

use std::cmp::Ordering;
use std::collections::VecDeque;

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use transom::AccumulatorSize;
use transom::aggregate::{
    ApproxDistinct, Average, Collect, Distinct, DistinctSketch, ExactFloat, First, Funnel,
    Increase, Last, Max, Min, Moments, Quantile, QuantileSketch, Span, Sum, TimeAverage, Variance,
};
use transom::prelude::*;
use transom::state::prefetch;
use transom_io::{Batch, Cell, Number, Numbers, Stamp, Total};

use super::Function;
use crate::element::Group;
use crate::expression::{MILLIS, Type};
use crate::key::{Key, KeyBytes};
use crate::projection::float_of;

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
    FloatSum,
    Span,
    Series,
    List,
}

impl Kind {
    /// Whether its slot owns an allocation.
    pub(super) fn is_boxed(self) -> bool {
        !matches!(self, Self::Sum | Self::Min | Self::Max | Self::Count | Self::Span)
    }

    /// Whether a group is aggregated before it is routed. The rows' positions are not known by then, and
    /// merging a set would cost as much again.
    pub(super) fn has_partials(self) -> bool {
        !matches!(
            self,
            Self::First | Self::Last | Self::Series | Self::List | Self::Distinct | Self::Sketch
        )
    }

    #[inline]
    pub(super) fn size(self) -> AccumulatorSize {
        match self {
            Self::Distinct => AccumulatorSize::Sets,
            Self::Quantiles | Self::Sketch | Self::Series | Self::List => AccumulatorSize::Large,
            _ => AccumulatorSize::Small,
        }
    }
}

/// What one slot keeps, and of what.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Input {
    pub(super) kind: Kind,
    /// The index among a batch's numbers or texts, if the slot has a column.
    column: usize,
    has_column: bool,
    /// Whether the column's numbers stand for floats.
    is_float: bool,
}

impl Input {
    /// The input for a `function` whose `argument`, if it has one, is of this type and in this column.
    pub(super) fn new(function: Function, argument: Option<(Type, usize)>) -> Self {
        let (ty, column) = argument.unwrap_or((Type::Null, 0));
        let kind = match function {
            Function::Sum | Function::Avg if ty == Type::Float => Kind::FloatSum,
            Function::Count if ty.is_textual() => Kind::Count,
            Function::Sum | Function::Avg | Function::Count => Kind::Sum,
            Function::Min => Kind::Min,
            Function::Max => Kind::Max,
            Function::Stddev => Kind::Moments,
            Function::Quantile(_) => Kind::Quantiles,
            Function::First => Kind::First,
            Function::Last => Kind::Last,
            Function::Distinct => Kind::Distinct,
            Function::ApproxDistinct => Kind::Sketch,
            Function::Duration => Kind::Span,
            Function::Funnel | Function::TimeAvg | Function::Increase => Kind::Series,
            Function::List => Kind::List,
        };
        Self { kind, column, has_column: argument.is_some(), is_float: ty == Type::Float }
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

/// Gives a row's [position](crate::element::Origin::position).
type Position<'a> = &'a dyn Fn(usize) -> u64;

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
    FloatSum(Box<(u64, ExactFloat)>),
    Span(Option<(Timestamp, Timestamp)>),
    Series(Box<Samples<Number>>),
    List(Box<Samples<Key>>),
}

/// The values of a column, for an aggregate that needs them in time order.
type Samples<V> = VecDeque<(Rank, V)>;

fn in_time_order<V: Clone, A: AggregateFunction<(Rank, V)> + Project>(
    aggregate: A,
) -> impl MergeAggregate<(Rank, V), Accumulator = Samples<V>, Output = A::Output> {
    aggregate.in_order(|sample: &(Rank, V)| sample.0).without_ties()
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

#[inline(always)]
fn add_all<V, A: AggregateFunction<V>>(
    aggregate: A,
    accumulator: &mut A::Accumulator,
    values: impl IntoIterator<Item = V>,
) {
    values.into_iter().for_each(|value| aggregate.add(accumulator, &value));
}

#[inline(always)]
fn float_at(column: &Numbers, row: usize, holds_floats: bool) -> Option<f64> {
    match holds_floats {
        true => column.integer(row).map(float_of),
        false => Some(column.get(row)?.to_f64()),
    }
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
            Kind::FloatSum => Self::FloatSum(Box::default()),
            Kind::Span => Self::Span(None),
            Kind::Series => Self::Series(Box::default()),
            Kind::List => Self::List(Box::default()),
        }
    }

    /// Makes it new, and keeps its memory where that is small.
    #[inline]
    pub(super) fn clear(&mut self, kind: Kind) {
        match self {
            Self::Moments(moments) => **moments = Moments::default(),
            Self::Quantiles(values) => values.clear(),
            Self::First(leader) | Self::Last(leader) => **leader = None,
            Self::Distinct(seen) if seen.capacity() <= 4 * seen.len().max(16) => seen.clear(),
            Self::FloatSum(sum) => **sum = Default::default(),
            _ => *self = Self::new(kind),
        }
    }

    /// Starts to load its box, if it is of a commonly used kind that has one.
    #[inline(always)]
    pub(super) fn prefetch(&self) {
        match self {
            Self::Moments(moments) => prefetch(&raw const **moments),
            Self::Quantiles(values) => prefetch(&raw const **values),
            Self::First(leader) | Self::Last(leader) => prefetch(&raw const **leader),
            Self::Distinct(seen) => prefetch(&raw const **seen),
            Self::FloatSum(sum) => prefetch(&raw const **sum),
            _ => {}
        }
    }

    /// Adds the cells of `rows` that are not empty.
    #[inline(always)]
    pub(super) fn add(&mut self, rows: &Group, input: &Input) {
        self.add_rows(rows.batch(), rows.indexes(), &|row| rows.origin.position(row), input);
    }

    /// [`add`](Self::add) for the `rows` of any `batch`.
    #[inline(always)]
    pub(super) fn add_rows(
        &mut self,
        batch: &Batch,
        rows: &[u32],
        position: Position,
        input: &Input,
    ) {
        if let Self::Sum(_) | Self::Min(_) | Self::Max(_) = self
            && let Some((units, scale)) = batch.numbers[input.column].at_one_scale(rows)
        {
            let number = |units: Option<i64>| units.map(|it| Number::new(it.into(), scale));
            match self {
                Self::Min(min) => Min.merge(min, number(units.min())),
                Self::Max(max) => Max.merge(max, number(units.max())),
                Self::Sum(sum) => {
                    let more = Number::new(units.map(i128::from).sum(), scale);
                    MergeAggregate::<Number>::merge(
                        &Average,
                        sum,
                        (rows.len() as u64, more.into()),
                    );
                }
                _ => {}
            }
        } else {
            self.add_each(batch, rows, position, input);
        }
    }

    #[inline(never)]
    fn add_each(&mut self, batch: &Batch, rows: &[u32], position: Position, input: &Input) {
        let rows = rows.iter().map(|&row| row as usize);
        let number = |row| batch.number(input.column, row);
        let floats = || {
            let column = &batch.numbers[input.column];
            rows.clone().filter_map(|row| float_at(column, row, input.is_float))
        };
        let text = |row| batch.text(input.column, row).map(KeyBytes::new);
        let rank = |row| Rank { stamp: batch.stamp(row), position: position(row) };
        let ranked = |row| text(row).map(|text| Ranked(rank(row), text));
        let times = batch.times();
        // Among the rows that have a text, the earliest for `Less` and the latest for `Greater`.
        // Only that row's text is copied.
        let outermost = |side: Ordering| {
            let mut best: Option<usize> = None;
            for row in rows.clone() {
                let is_beyond = |best: usize| match times[row].cmp(&times[best]) {
                    Ordering::Equal => rank(row).cmp(&rank(best)) == side,
                    order => order == side,
                };
                if best.is_none_or(is_beyond) && text(row).is_some() {
                    best = Some(row);
                }
            }
            best.and_then(ranked)
        };
        match self {
            Self::Sum(sum) => add_all(Average, sum, rows.filter_map(number)),
            Self::Min(min) => add_all(Min, min, rows.filter_map(number)),
            Self::Max(max) => add_all(Max, max, rows.filter_map(number)),
            Self::Moments(moments) => add_all(Variance::SAMPLE, moments, floats()),
            Self::Quantiles(values) => add_all(quantile(0.0), values, floats()),
            Self::Count(count) => *count += rows.filter_map(text).count() as u64,
            Self::First(leader) => add_all(first(), leader, outermost(Ordering::Less)),
            Self::Last(leader) => add_all(last(), leader, outermost(Ordering::Greater)),
            Self::Distinct(seen) => {
                rows.filter_map(text)
                    .for_each(|it| _ = seen.get_or_insert_with(it, KeyBytes::to_owned));
            }
            Self::Sketch(sketch) => add_all(ApproxDistinct, sketch, rows.filter_map(text)),
            Self::FloatSum(sum) => add_all(Average, sum, floats()),
            Self::Span(span) => {
                let rows = rows.filter(|&row| !input.has_column || number(row).is_some());
                add_all(Span, span, rows.map(|row| times[row]));
            }
            Self::Series(all) => {
                let samples = rows.filter_map(|row| Some((rank(row), number(row)?)));
                add_all(in_time_order(Collect), all, samples);
            }
            Self::List(all) => {
                let samples = rows.filter_map(ranked).map(|it| (it.0, it.1.to_owned()));
                add_all(in_time_order(Collect), all, samples);
            }
        }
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
            (Self::FloatSum(a), Self::FloatSum(b)) => MergeAggregate::<f64>::merge(&Average, a, *b),
            (Self::Span(a), Self::Span(b)) => Span.merge(a, b),
            (Self::Series(a), Self::Series(b)) => in_time_order(Collect).merge(a, *b),
            (Self::List(a), Self::List(b)) => in_time_order(Collect).merge(a, *b),
            _ => unreachable!("all accumulators of a job have the same slots"),
        }
    }

    #[inline]
    pub(super) fn result(&self, function: Function, input: &Input) -> Cell<'static> {
        let cell = match (self, function) {
            (Self::Sum(sum), Function::Avg) => {
                AggregateFunction::<Number>::get_result(&Average, sum).map(Cell::Float)
            }
            (Self::Sum((count, _)), Function::Count) => Some(Cell::Count(*count)),
            (Self::Sum((count, sum)), _) => (*count > 0).then(|| Cell::Exact(sum.clone())),
            (Self::Min(best) | Self::Max(best), _) if input.is_float => {
                best.and_then(|best| best.to_i64(0)).map(|best| Cell::Float(float_of(best)))
            }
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
            (Self::FloatSum(sum), Function::Avg) => {
                AggregateFunction::<f64>::get_result(&Average, sum).map(Cell::Float)
            }
            (Self::FloatSum(sum), _) => {
                (sum.0 > 0).then(|| Cell::Float(AggregateFunction::<f64>::get_result(&Sum, &sum.1)))
            }
            (Self::Span(span), _) => {
                Span.get_result(span).map(|it| Cell::Exact(Number::new(it.into(), MILLIS).into()))
            }
            (Self::Series(samples), _) => result_of_series(function, samples),
            (Self::List(samples), _) => {
                let texts = in_time_order(Collect.of(|it: &(Rank, Key)| it.1.bytes().to_vec()));
                (!samples.is_empty()).then(|| Cell::List(texts.get_result(samples)))
            }
        };
        cell.unwrap_or(Cell::Empty)
    }
}

fn result_of_series(function: Function, samples: &Samples<Number>) -> Option<Cell<'static>> {
    type Sample = (Rank, Number);
    match function {
        Function::Funnel => {
            let steps = |it: &Sample| it.1.to_i64(0).unwrap_or(0).cast_unsigned();
            Some(Cell::Count(in_time_order(Funnel.of(steps)).get_result(samples)))
        }
        Function::TimeAvg => {
            let nanos = |it: Stamp| i128::from(it.millis) * 1_000_000 + i128::from(it.nanos);
            let timed = |it: &Sample| (nanos(it.0.stamp), it.1.to_f64());
            in_time_order(TimeAverage.of(timed)).get_result(samples).map(Cell::Float)
        }
        _ => in_time_order(Increase.of(|it: &Sample| it.1)).get_result(samples).map(Cell::Exact),
    }
}
