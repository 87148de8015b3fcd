use std::cell::Cell;
use std::hash::Hash;
use std::marker::PhantomData;

use transom_core::{ConfigError, IntoMillis, TimeDomain, Timestamp};
use transom_state::Row;

use super::{Side, key_of_either};
use crate::engine::earliest;
use crate::key::ByValue;
use crate::process::{Process, ProcessContext, ProcessFunction};

/// Pairs each left element with the right elements of its key that are close to it in time.
///
/// A pair is emitted as soon as its second element is pushed, with the later of the two timestamps.
/// An element is kept until the watermark has reached both its own timestamp and that of its last
/// possible partner. An outer join emits an element without a partner at that moment, and with that
/// timestamp. An element at or behind the watermark is late.
///
/// ```
/// use transom_operator::join::{IntervalJoin, Side};
/// use transom_operator::{Collected, Operator};
///
/// let mut paid = IntervalJoin::between(0, 10)
///     .left_outer(|order: &u32, payment: Option<&(u32, u64)>| (*order, payment.map(|it| it.1)))
///     .key_by_each(|order| *order, |payment| payment.0)
///     .build()?;
/// let mut out = Collected::default();
/// paid.push(Side::Left(1), 100, &mut out)?;
/// paid.push(Side::Left(2), 101, &mut out)?;
/// paid.push(Side::Right((2, 99)), 105, &mut out)?;
/// paid.advance_watermark(200, &mut out)?;
/// let results = out.firings.iter().map(|firing| (firing.window.0, firing.value));
/// assert!(results.eq([(105, (2, Some(99))), (110, (1, None))]));
/// # Ok::<(), transom_operator::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
#[doc(alias = "intervalJoin")]
pub struct IntervalJoin(Result<(i64, i64), ConfigError>);

/// The bound of the closure that makes a join's results. It gets a pair, or an element without a
/// partner, and returns `None` if the join has no result for that.
pub trait Pairing<L, R, V>: FnMut(Option<&L>, Option<&R>) -> Option<V> {}

impl<L, R, V, F: FnMut(Option<&L>, Option<&R>) -> Option<V>> Pairing<L, R, V> for F {}

impl IntervalJoin {
    /// Pairs elements if `left + lower <= right <= left + upper` holds for their timestamps. A
    /// negative bound is given in milliseconds.
    pub fn between(lower: impl IntoMillis, upper: impl IntoMillis) -> Self {
        Self(lower.into_millis("lower bound").and_then(|lower| {
            let upper = upper.into_millis("upper bound")?;
            let (setting, bounds) = ("lower bound", "at most the upper bound");
            (lower <= upper)
                .then_some((lower, upper))
                .ok_or(ConfigError::OutOfBounds { setting, bounds })
        }))
    }

    /// Emits `pair(left, right)` for each pair.
    pub fn inner<L, R, V>(
        self,
        mut pair: impl FnMut(&L, &R) -> V,
    ) -> Process<Joining<L, R, V, impl Pairing<L, R, V>>> {
        self.with("inner", move |left, right| Some(pair(left?, right?)))
    }

    /// Also emits `pair(left, None)` for each left element without a partner.
    pub fn left_outer<L, R, V>(
        self,
        mut pair: impl FnMut(&L, Option<&R>) -> V,
    ) -> Process<Joining<L, R, V, impl Pairing<L, R, V>>> {
        self.with("left outer", move |left, right| Some(pair(left?, right)))
    }

    /// Also emits `pair(None, right)` for each right element without a partner.
    pub fn right_outer<L, R, V>(
        self,
        mut pair: impl FnMut(Option<&L>, &R) -> V,
    ) -> Process<Joining<L, R, V, impl Pairing<L, R, V>>> {
        self.with("right outer", move |left, right| Some(pair(left, right?)))
    }

    /// Also emits a result for each element of either side without a partner.
    pub fn full_outer<L, R, V>(
        self,
        mut pair: impl FnMut(Option<&L>, Option<&R>) -> V,
    ) -> Process<Joining<L, R, V, impl Pairing<L, R, V>>> {
        self.with("full outer", move |left, right| Some(pair(left, right)))
    }

    fn with<L, R, V, F>(self, kind: &'static str, pair: F) -> Process<Joining<L, R, V, F>>
    where
        F: FnMut(Option<&L>, Option<&R>) -> Option<V>,
    {
        let joining = |(lower, upper)| {
            let (lower, upper) = (i128::from(lower), i128::from(upper));
            let (left, right) = (Reach { lower, upper }, Reach { lower: -upper, upper: -lower });
            Joining { kind, left, right, pair, types: PhantomData }
        };
        Process::of(self.0.map(joining)).refuse_late()
    }
}

impl<L, R, V, F> Process<Joining<L, R, V, F>> {
    /// [`key_by`](Self::key_by) for the two inputs of a join.
    #[expect(clippy::type_complexity, reason = "the closure cannot be named in an alias")]
    pub fn key_by_each<K: Hash + Eq + Clone>(
        self,
        left_key: impl Fn(&L) -> K,
        right_key: impl Fn(&R) -> K,
    ) -> Process<Joining<L, R, V, F>, ByValue<impl Fn(&Side<L, R>) -> K>> {
        self.with_key(ByValue(key_of_either(left_key, right_key)))
    }
}

/// The [`ProcessFunction`] of an [`IntervalJoin`].
pub struct Joining<L, R, V, F> {
    kind: &'static str,
    left: Reach,
    right: Reach,
    pair: F,
    types: PhantomData<fn(&L, &R) -> V>,
}

/// Where the partners of one side's elements are, relative to each element. The bounds are wide
/// enough that no sum overflows.
#[derive(Clone, Copy)]
struct Reach {
    lower: i128,
    upper: i128,
}

impl Reach {
    /// When an element at `time` is dropped.
    #[inline]
    fn expiry(self, time: Timestamp) -> Timestamp {
        Timestamp::try_from(i128::from(time) + self.upper.max(0)).unwrap_or(Timestamp::MAX)
    }

    /// The first and last timestamp of the partners of an element at `time`, if any are possible.
    #[inline]
    fn partners(self, time: Timestamp) -> Option<(Timestamp, Timestamp)> {
        let first = (i128::from(time) + self.lower).max(Timestamp::MIN.into());
        let last = (i128::from(time) + self.upper).min(Timestamp::MAX.into());
        Some((first.try_into().ok()?, last.try_into().ok()?))
    }
}

/// The elements that a key of an [`IntervalJoin`] keeps.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct JoinState<L, R> {
    left: Kept<L>,
    right: Kept<R>,
}

/// One side's elements, by timestamp and then by order of arrival. The flag says whether an element
/// has had a partner.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Kept<T>(Row<(Timestamp, u64), (T, Cell<bool>)>);

impl<T: Clone> Kept<T> {
    /// Calls `matched` with each of the element's partners among `others`, and keeps the element.
    #[inline]
    fn join<U>(
        &mut self,
        (element, time): (&T, Timestamp),
        reach: Reach,
        others: &Kept<U>,
        mut matched: impl FnMut(&U, Timestamp),
    ) {
        let mut has_partner = false;
        if let Some((first, last)) = reach.partners(time) {
            let partners = others.0.range((first, 0)..=(last, u64::MAX));
            partners.for_each(|(&(other_time, _), (other, other_has_partner))| {
                has_partner = true;
                other_has_partner.set(true);
                matched(other, time.max(other_time));
            });
        }
        let newest = self.0.last().filter(|(place, _)| place.0 <= time);
        let before = newest.or_else(|| self.0.range(..=(time, u64::MAX)).next_back());
        let number =
            before.filter(|(place, _)| place.0 == time).map_or(0, |(place, _)| place.1 + 1);
        self.0.insert((time, number), (element.clone(), Cell::new(has_partner)));
    }

    #[inline]
    fn next_expiry(&self, reach: Reach) -> Option<Timestamp> {
        self.0.first().map(|(&(time, _), _)| reach.expiry(time))
    }

    /// Drops the elements that expire by `now`, and calls `alone` with those that had no partner.
    /// An element that had one emits nothing, so it need not wait for a timer of its own once the
    /// `watermark` has reached its expiry.
    #[inline]
    fn expire(
        &mut self,
        [now, watermark]: [Timestamp; 2],
        reach: Reach,
        mut alone: impl FnMut(&T),
    ) {
        while let Some((&place, (element, has_partner))) = self.0.first()
            && reach.expiry(place.0) <= if has_partner.get() { watermark } else { now }
        {
            if !has_partner.get() {
                alone(element);
            }
            self.0.delete(&place);
        }
    }
}

impl<L: Clone, R: Clone, V, F> Joining<L, R, V, F> {
    /// The time of a key's only timer.
    #[inline]
    fn next_expiry(&self, JoinState { left, right }: &JoinState<L, R>) -> Option<Timestamp> {
        earliest(left.next_expiry(self.left), right.next_expiry(self.right))
    }
}

impl<K, L: Clone, R: Clone, V, F: Pairing<L, R, V>> ProcessFunction<K> for Joining<L, R, V, F> {
    type Element = Side<L, R>;
    type State = JoinState<L, R>;
    type Output = V;

    const FINITE_TIMERS: bool = true;

    #[inline]
    fn on_element(
        &mut self,
        element: &Side<L, R>,
        state: &mut Option<JoinState<L, R>>,
        ctx: &mut ProcessContext<'_, K, V>,
    ) {
        let empty = || JoinState { left: Kept(Row::new()), right: Kept(Row::new()) };
        let state = state.get_or_insert_with(empty);
        let (time, timer) = (ctx.timestamp(), self.next_expiry(state));
        let mut emit = |left: &L, right: &R, time| {
            if let Some(value) = (self.pair)(Some(left), Some(right)) {
                ctx.emit_at(time, &value);
            }
        };
        let JoinState { left, right } = state;
        let reach = match element {
            Side::Left(new) => {
                left.join((new, time), self.left, right, |old, time| emit(new, old, time));
                self.left
            }
            Side::Right(new) => {
                right.join((new, time), self.right, left, |old, time| emit(old, new, time));
                self.right
            }
        };
        let expiry = reach.expiry(time);
        if timer.is_none_or(|timer| expiry < timer) {
            timer.into_iter().for_each(|timer| ctx.delete_event_time_timer(timer));
            ctx.register_event_time_timer(expiry);
        }
    }

    fn on_timer(
        &mut self,
        _: TimeDomain,
        now: Timestamp,
        state: &mut Option<JoinState<L, R>>,
        ctx: &mut ProcessContext<'_, K, V>,
    ) {
        let Some(kept) = state else { return };
        let times = [now, ctx.current_watermark()];
        let mut emit = |left: Option<&L>, right: Option<&R>| {
            if let Some(value) = (self.pair)(left, right) {
                ctx.emit(&value);
            }
        };
        kept.left.expire(times, self.left, |left| emit(Some(left), None));
        kept.right.expire(times, self.right, |right| emit(None, Some(right)));
        match self.next_expiry(kept) {
            Some(next) => ctx.register_event_time_timer(next),
            None => *state = None,
        }
    }

    fn describe(&self) -> String {
        format!("IntervalJoin({}, {} ms, {} ms)", self.kind, self.left.lower, self.left.upper)
    }
}
