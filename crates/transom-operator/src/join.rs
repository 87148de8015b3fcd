//! Joins of two inputs, by window or by [interval](IntervalJoin). As in Flink, the two become one
//! input of tagged elements.
//!
//! ```
//! use transom_operator::join::{Side, TwoInputs};
//! use transom_operator::{Collected, Windows};
//!
//! type Ad = (u32, &'static str);
//! type Sale = (u32, u64);
//!
//! let sales_after_ads = Windows::tumbling(10)
//!     .key_by_each(|ad: &Ad| ad.0, |sale: &Sale| sale.0)
//!     .join(|ad: &Ad, sale: &Sale| (ad.1, sale.1));
//! let (mut both, mut out) = (TwoInputs::new(sales_after_ads.build()?), Collected::default());
//! both.push_left((1, "banner"), 2, &mut out)?;
//! both.push_right((1, 99), 7, &mut out)?;
//! both.push_right((2, 50), 8, &mut out)?;
//!
//! both.advance_watermark(Side::Left(20), &mut out)?;
//! assert!(out.firings.is_empty(), "the right input may still bring a match");
//! both.advance_watermark(Side::Right(9), &mut out)?;
//! assert!(out.firings.iter().map(|firing| firing.value).eq([("banner", 99)]));
//! # Ok::<(), transom_operator::Error>(())
//! ```

mod interval;

use std::collections::VecDeque;
use std::hash::Hash;

pub use interval::IntervalJoin;
#[doc(hidden)]
pub use interval::{JoinState, Joining, Pairing};
use transom_core::{Timestamp, concatenate};
use transom_state::Access;

use crate::buffer_pool::{BufferPool, prefetch_buffer};
use crate::builder::{IntoJob, JobOf};
use crate::contents::{Contents, MergingContents};
use crate::function::PassThrough;
use crate::key::ByValue;
use crate::{Emitter, Error, Operator, SinkFor, WindowContext, WindowFunction, Windows};

/// A value from the left input or from the right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "TaggedUnion")]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Side<L, R> {
    /// From the left input.
    Left(L),
    /// From the right input.
    Right(R),
}

fn key_of_either<L, R, K>(
    left_key: impl Fn(&L) -> K,
    right_key: impl Fn(&R) -> K,
) -> impl Fn(&Side<L, R>) -> K {
    move |element| match element {
        Side::Left(left) => left_key(left),
        Side::Right(right) => right_key(right),
    }
}

/// A window's elements of each input, in order of arrival.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Sides<L, R> {
    /// The elements of the left input.
    pub left: VecDeque<L>,
    /// The elements of the right input.
    pub right: VecDeque<R>,
}

impl<Assigner, Trigger, Selector, Evictor> Windows<Assigner, Trigger, Selector, Evictor> {
    /// [`key_by`](Self::key_by) for two inputs.
    #[doc(alias("where", "equalTo"))]
    #[expect(clippy::type_complexity, reason = "the closure cannot be named in an alias")]
    pub fn key_by_each<L, R, K: Hash + Eq + Clone>(
        self,
        left_key: impl Fn(&L) -> K,
        right_key: impl Fn(&R) -> K,
    ) -> Windows<Assigner, Trigger, ByValue<impl Fn(&Side<L, R>) -> K>, Evictor> {
        self.key_by(key_of_either(left_key, right_key))
    }

    /// Keeps each window's elements of two inputs, and emits them as [`Sides`], one of which may be
    /// empty. Returns a [`Job`](crate::Job). Follow it with [`apply`](crate::Job::apply) for an outer join.
    #[doc(alias = "coGroup")]
    pub fn co_group<L: Clone, R: Clone>(self) -> JobOf<Self, Side<L, R>, CoGrouping>
    where
        Self: IntoJob<Side<L, R>>,
    {
        self.into_job(CoGrouping, PassThrough)
    }

    /// Emits `pair(left, right)` for every two elements that share a key and a window. Returns a
    /// [`Job`](crate::Job).
    pub fn join<L: Clone, R: Clone, V, F>(
        self,
        pair: F,
    ) -> JobOf<Self, Side<L, R>, CoGrouping, Join<F>>
    where
        Self: IntoJob<Side<L, R>>,
        F: FnMut(&L, &R) -> V,
    {
        self.into_job(CoGrouping, Join(pair))
    }
}

/// The contents of [`co_group`](Windows::co_group).
#[derive(Clone, Copy, Debug)]
pub struct CoGrouping;

impl<L: Clone, R: Clone, W> Contents<Side<L, R>, W> for CoGrouping {
    type State = Sides<L, R>;
    type Result = Sides<L, R>;
    type Pool = (BufferPool<L>, BufferPool<R>);

    const SPLITS: bool = true;

    #[inline]
    fn create(&self) -> Sides<L, R> {
        Sides { left: VecDeque::new(), right: VecDeque::new() }
    }

    #[inline]
    fn add(
        &self,
        sides: &mut Sides<L, R>,
        element: &Side<L, R>,
        _: Timestamp,
        pool: &mut Self::Pool,
    ) {
        match element {
            Side::Left(left) => pool.0.push(&mut sides.left, left.clone()),
            Side::Right(right) => pool.1.push(&mut sides.right, right.clone()),
        }
    }

    #[inline]
    fn recycle(sides: &mut Sides<L, R>, pool: &mut Self::Pool) {
        pool.0.recycle(&mut sides.left);
        pool.1.recycle(&mut sides.right);
    }

    #[inline(always)]
    fn prefetch(sides: &Sides<L, R>, access: Access) {
        prefetch_buffer(&sides.left, access);
        prefetch_buffer(&sides.right, access);
    }

    #[inline]
    fn fire(&self, sides: &mut Sides<L, R>, _: &W, read: impl FnOnce(&Sides<L, R>)) -> bool {
        read(sides);
        true
    }

    fn peek(&self, sides: &Sides<L, R>, _: &W, read: impl FnOnce(&Sides<L, R>)) {
        read(sides);
    }

    fn rejoin(&self, earlier: &mut Sides<L, R>, later: Sides<L, R>) {
        MergingContents::<_, W>::merge(self, earlier, later);
    }

    fn describe(&self) -> String {
        "CoGrouping".to_owned()
    }
}

impl<L: Clone, R: Clone, W> MergingContents<Side<L, R>, W> for CoGrouping {
    fn merge(&self, earlier: &mut Sides<L, R>, later: Sides<L, R>) {
        concatenate(&mut earlier.left, later.left);
        concatenate(&mut earlier.right, later.right);
    }
}

/// The window function of [`join`](Windows::join).
#[derive(Clone, Copy, Debug)]
pub struct Join<F>(F);

impl<K, W, L, R, V, F: FnMut(&L, &R) -> V> WindowFunction<K, W, Sides<L, R>> for Join<F> {
    type Output = V;
    type WindowState = ();
    type KeyState = ();

    fn process(
        &mut self,
        sides: &Sides<L, R>,
        _: &mut WindowContext<'_, K, W, (), ()>,
        out: &mut impl Emitter<W, V>,
    ) {
        for left in &sides.left {
            sides.right.iter().for_each(|right| out.emit(&self.0(left, right)));
        }
    }

    fn describe(&self) -> String {
        "Join".to_owned()
    }
}

/// An operator over two inputs that each have a watermark. The operator follows the lower one.
#[derive(Debug)]
pub struct TwoInputs<O> {
    /// The wrapped operator. Use it for calls that do not depend on the side, such as `finish`, the
    /// clock and the counters.
    pub operator: O,
    pub(crate) watermarks: [Timestamp; 2],
}

impl<L, R, O: Operator<Element = Side<L, R>>> TwoInputs<O> {
    /// Wraps the operator of a co-group or join.
    pub fn new(operator: O) -> Self {
        Self { operator, watermarks: [Timestamp::MIN; 2] }
    }

    /// Pushes an element of the left input.
    pub fn push_left(
        &mut self,
        element: L,
        time: Timestamp,
        out: &mut impl SinkFor<O>,
    ) -> Result<(), Error> {
        self.operator.push(Side::Left(element), time, out)
    }

    /// Pushes an element of the right input.
    pub fn push_right(
        &mut self,
        element: R,
        time: Timestamp,
        out: &mut impl SinkFor<O>,
    ) -> Result<(), Error> {
        self.operator.push(Side::Right(element), time, out)
    }

    /// Advances one input's watermark. When an input ends, advance it to [`Timestamp::MAX`].
    pub fn advance_watermark(
        &mut self,
        watermark: Side<Timestamp, Timestamp>,
        out: &mut impl SinkFor<O>,
    ) -> Result<(), Error> {
        let [left, right] = &mut self.watermarks;
        match watermark {
            Side::Left(time) => *left = time.max(*left),
            Side::Right(time) => *right = time.max(*right),
        }
        self.operator.advance_watermark((*left).min(*right), out)
    }
}
