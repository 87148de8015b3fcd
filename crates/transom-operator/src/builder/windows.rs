use std::hash::Hash;

use transom_assigner::{
    BoundedSession, Cumulating, DynamicSession, Filled, Global, InProcessingTime, IntoAllOrNothing,
    RegularAssigner, Rolling, Session, Sliding, Tumbling,
};
use transom_core::{AggregateFunction, ConfigError, IntoMillis, Reduce, ReduceFunction};
use transom_trigger::{CountTrigger, FinalOnly, PurgingTrigger};

use super::choices::{Chosen, DefaultTrigger, EvictorChoice, NoEvictor, TriggerChoice};
use super::job::{Job, Setup};
use crate::CountEvictor;
use crate::contents::{Aggregating, Buffering, Reducing};
use crate::function::PassThrough;
use crate::key::{ByRef, ByValue, KeySelector, Unkeyed};

/// The start of every job: which windows, for which keys, fired when.
///
/// Go on with [`aggregate`](Self::aggregate), [`reduce`](Self::reduce) or [`buffer`](Self::buffer),
/// then [`build`](Job::build), which reports any bad setting. Lengths of time are a
/// [`Duration`](std::time::Duration) or milliseconds.
///
/// # Reading the signatures
///
/// The type parameters record the choices so far, and you never need to write them. `Chosen<X>` is
/// a trigger or evictor `X` that you gave, and `ByValue<F>` or `ByRef<F>` is your key function.
/// `Self: IntoJob<T>` requires that they fit the elements `T`, and `JobOf<Self, T, ..>` is the
/// [`Job`] that results.
#[derive(Clone, Debug)]
#[must_use]
#[doc(alias("WindowedStream", "AllWindowedStream"))]
pub struct Windows<Assigner, Trigger = DefaultTrigger, Selector = Unkeyed, Evictor = NoEvictor> {
    assigner: Result<Assigner, ConfigError>,
    trigger: Result<Trigger, ConfigError>,
    evictor: Result<Evictor, ConfigError>,
    lateness: Result<i64, ConfigError>,
    key: Selector,
}

impl<Assigner> Windows<Assigner> {
    /// The windows of any [`WindowAssigner`](transom_assigner::WindowAssigner).
    #[doc(alias = "window")]
    pub fn new(assigner: Assigner) -> Self {
        Self::of(Ok(assigner))
    }

    fn of(assigner: Result<Assigner, ConfigError>) -> Self {
        let (trigger, evictor) = (Ok(DefaultTrigger), Ok(NoEvictor));
        Self { assigner, trigger, evictor, lateness: Ok(0), key: Unkeyed }
    }
}

impl Windows<Tumbling> {
    /// Windows of `size`, back to back.
    pub fn tumbling(size: impl IntoMillis) -> Self {
        Self::of(Tumbling::new(size))
    }
}

impl<Trigger, Selector, Evictor> Windows<Tumbling, Trigger, Selector, Evictor> {
    /// Shifts the windows later by `offset`, or earlier if it is negative.
    pub fn offset(self, offset: impl IntoMillis) -> Self {
        self.map_assigner(|tumbling| tumbling.with_offset(offset))
    }
}

impl Windows<Sliding> {
    /// Windows of `size`, one starting every `slide`.
    pub fn sliding(size: impl IntoMillis, slide: impl IntoMillis) -> Self {
        Self::of(Sliding::new(size, slide))
    }
}

impl<Trigger, Selector, Evictor> Windows<Sliding, Trigger, Selector, Evictor> {
    /// Shifts the windows later by `offset`, or earlier if it is negative.
    pub fn offset(self, offset: impl IntoMillis) -> Self {
        self.map_assigner(|sliding| sliding.with_offset(offset))
    }
}

impl Windows<Cumulating> {
    /// Windows that share a start and grow by `step` up to `size`. See [`Cumulating`].
    pub fn cumulating(size: impl IntoMillis, step: impl IntoMillis) -> Self {
        Self::of(Cumulating::new(size, step))
    }
}

impl<Trigger, Selector, Evictor> Windows<Cumulating, Trigger, Selector, Evictor> {
    /// Shifts the windows later by `offset`, or earlier if it is negative.
    pub fn offset(self, offset: impl IntoMillis) -> Self {
        self.map_assigner(|cumulating| cumulating.with_offset(offset))
    }
}

impl Windows<Rolling> {
    /// A window of `size` that ends at each element. See [`Rolling`].
    pub fn rolling(size: impl IntoMillis) -> Self {
        Self::of(Rolling::new(size))
    }
}

impl Windows<Session> {
    /// Sessions that end after `gap` of silence.
    pub fn session(gap: impl IntoMillis) -> Self {
        Self::of(Session::new(gap))
    }
}

impl<Trigger, Selector, Evictor> Windows<Session, Trigger, Selector, Evictor> {
    /// Ends a session at most `length` after its first element. An element at or after that time
    /// starts the next session. See [`BoundedSession`].
    ///
    /// ```
    /// use transom_operator::{Collected, Operator, Windows};
    ///
    /// let mut visits = Windows::session(10).max_length(20).buffer().build()?;
    /// let mut out = Collected::default();
    /// for time in [24, 0, 16, 8] {
    ///     visits.push(time, time, &mut out)?;
    /// }
    /// visits.finish(&mut out)?;
    /// let visits = out.firings.iter().map(|it| format!("{} {:?}", it.window, it.value));
    /// assert!(visits.eq(["[0, 20) [0, 8, 16]", "[24, 34) [24]"]));
    /// # Ok::<(), transom_operator::Error>(())
    /// ```
    pub fn max_length(
        self,
        length: impl IntoMillis,
    ) -> Windows<BoundedSession, Trigger, Selector, Evictor> {
        self.map_assigner(|session| BoundedSession::from(session).with_max_length(length))
    }

    /// Ends a session with an element for which `is_end` is true. See [`BoundedSession`].
    ///
    /// ```
    /// use transom_operator::{Collected, Operator, Windows};
    ///
    /// let logins = Windows::session(100).ended_by(|action: &&str| *action == "logout");
    /// let (mut logins, mut out) = (logins.buffer().build()?, Collected::default());
    /// for (action, time) in [("login", 7), ("logout", 5), ("login", 0)] {
    ///     logins.push(action, time, &mut out)?;
    /// }
    /// logins.advance_watermark(5, &mut out)?;
    /// assert_eq!(out.firings[0].window.to_string(), "[0, 6)");
    /// assert_eq!(out.firings[0].value, ["login", "logout"]);
    /// # Ok::<(), transom_operator::Error>(())
    /// ```
    pub fn ended_by<T, F: Fn(&T) -> bool>(
        self,
        is_end: F,
    ) -> Windows<BoundedSession<F>, Trigger, Selector, Evictor> {
        self.map_assigner(|session| Ok(BoundedSession::from(session))).ended_by(is_end)
    }
}

impl<Trigger, Selector, Evictor> Windows<BoundedSession, Trigger, Selector, Evictor> {
    /// Also ends a session with an element for which `is_end` is true.
    pub fn ended_by<T, F: Fn(&T) -> bool>(
        self,
        is_end: F,
    ) -> Windows<BoundedSession<F>, Trigger, Selector, Evictor> {
        self.map_assigner(|session| Ok(session.ended_by(is_end)))
    }
}

impl<F, Trigger, Selector, Evictor> Windows<BoundedSession<F>, Trigger, Selector, Evictor> {
    /// Also ends a session at most `length` after its first element.
    pub fn max_length(self, length: impl IntoMillis) -> Self {
        self.map_assigner(|session| session.with_max_length(length))
    }
}

impl<Assigner, Trigger, Selector, Evictor> Windows<Assigner, Trigger, Selector, Evictor> {
    /// Also fires a key's empty windows that start less than `bound` after one of its elements.
    /// See [`Filled`].
    ///
    /// ```
    /// use transom_operator::{Collected, Operator, Windows};
    ///
    /// let counts = Windows::tumbling(10).fill_empty(25).buffer::<&str>().apply(|_, _, all| all.len());
    /// let (mut counts, mut out) = (counts.build()?, Collected::default());
    /// counts.push("ping", 3, &mut out)?;
    /// counts.advance_watermark(1000, &mut out)?;
    /// let counts = out.firings.iter().map(|it| (it.window.start, it.value));
    /// assert!(counts.eq([(0, 1), (10, 0), (20, 0)]));
    /// # Ok::<(), transom_operator::Error>(())
    /// ```
    pub fn fill_empty(
        self,
        bound: impl IntoMillis,
    ) -> Windows<Filled<Assigner>, Trigger, Selector, Evictor>
    where
        Assigner: RegularAssigner,
    {
        self.map_assigner(|assigner| Filled::after_each_element(assigner, bound))
    }

    /// Also fires the empty windows between a key's first and last elements. Use it for finite
    /// input whose watermark does not move until the end. For a stream, use
    /// [`fill_empty`](Self::fill_empty).
    pub fn fill_gaps(self) -> Windows<Filled<Assigner>, Trigger, Selector, Evictor>
    where
        Assigner: RegularAssigner,
    {
        self.map_assigner(|assigner| Ok(Filled::between_elements(assigner)))
    }
}

impl<F> Windows<DynamicSession<F>> {
    /// Sessions in which each element brings its own gap.
    pub fn dynamic_session<T, G: IntoMillis>(gap_of: F) -> Self
    where
        F: Fn(&T) -> G,
    {
        Self::new(DynamicSession::new(gap_of))
    }
}

impl Windows<Global> {
    /// One window for each key. It fires only if you give it a [`trigger`](Self::trigger).
    pub fn global() -> Self {
        Self::new(Global)
    }

    /// Windows of `size` elements of a key. The remainder fires at the end of input.
    #[doc(alias = "countWindow")]
    pub fn tumbling_count(size: u64) -> Windows<Global, Chosen<PurgingTrigger<CountTrigger>>> {
        Self::global()
            .try_trigger(CountTrigger::new(size).map(|it| PurgingTrigger(it.with_remainder())))
    }

    /// Fires the last `size` elements of a key after every `slide` elements. It also fires at the
    /// end of input if elements have come since the last firing.
    #[doc(alias = "countWindow")]
    pub fn sliding_count(
        size: u64,
        slide: u64,
    ) -> Windows<Global, Chosen<CountTrigger>, Unkeyed, Chosen<CountEvictor>> {
        let trigger = CountTrigger::new(slide).map(CountTrigger::with_remainder);
        Self::global().try_trigger(trigger).try_evictor(CountEvictor::new(size))
    }
}

impl<Assigner, Trigger, Selector, Evictor> Windows<Assigner, Trigger, Selector, Evictor> {
    /// Makes an element late as a whole or not at all, and late only if a window that it belongs to
    /// has closed. Final results are then the batch answer on the elements that were not late.
    ///
    /// Without this, each window decides for itself, as in Flink: an element can reach only some of
    /// its sliding windows, or open a session that overlaps a closed one. Call it after `offset`
    /// and `max_length`. [`AllOrNothing`](transom_assigner::AllOrNothing) and
    /// [`AllOrNothingSession`](transom_assigner::AllOrNothingSession) give the exact rules.
    ///
    /// ```
    /// use transom_operator::{Collected, Operator, Windows};
    ///
    /// let mut visits = Windows::session(10).all_or_nothing().buffer().build()?;
    /// let mut out = Collected::default();
    /// visits.push("first", 0, &mut out)?;
    /// visits.advance_watermark(15, &mut out)?;
    /// visits.push("would have prolonged the first", 8, &mut out)?;
    /// visits.push("behind the watermark, but harmless", 12, &mut out)?;
    /// assert_eq!(out.late, [("would have prolonged the first", 8)]);
    /// # Ok::<(), transom_operator::Error>(())
    /// ```
    pub fn all_or_nothing(self) -> Windows<Assigner::Assigner, Trigger, Selector, Evictor>
    where
        Assigner: IntoAllOrNothing,
    {
        self.map_assigner(|assigner| Ok(assigner.all_or_nothing()))
    }

    /// Assigns elements by the clock, and not by their timestamps.
    pub fn in_processing_time(
        self,
    ) -> Windows<InProcessingTime<Assigner>, Trigger, Selector, Evictor> {
        self.map_assigner(|assigner| Ok(InProcessingTime(assigner)))
    }

    /// Gives each key its own windows. Without a key, all elements share them. For a key that is
    /// borrowed from the element, use [`key_by_ref`](Self::key_by_ref).
    #[doc(alias = "keyBy")]
    pub fn key_by<T, K, F>(self, key_of: F) -> Windows<Assigner, Trigger, ByValue<F>, Evictor>
    where
        K: Hash + Eq + Clone,
        F: Fn(&T) -> K,
    {
        self.with_key(ByValue(key_of))
    }

    /// As [`key_by`](Self::key_by), for a key that is borrowed from the element, such as a `&str`.
    /// It is copied only when it is new.
    pub fn key_by_ref<T, Q, F>(self, key_of: F) -> Windows<Assigner, Trigger, ByRef<F>, Evictor>
    where
        Q: Hash + Eq + ToOwned + ?Sized,
        F: Fn(&T) -> &Q,
    {
        self.with_key(ByRef(key_of))
    }

    /// Replaces the assigner's default trigger.
    pub fn trigger<New>(self, trigger: New) -> Windows<Assigner, Chosen<New>, Selector, Evictor> {
        self.try_trigger(Ok(trigger))
    }

    /// Fires each window once, with all of its elements, when the allowed lateness has passed. This
    /// sets the trigger [`FinalOnly`].
    pub fn final_only(self) -> Windows<Assigner, Chosen<FinalOnly>, Selector, Evictor> {
        self.trigger(FinalOnly)
    }

    /// Makes windows keep their elements, and lets `evictor` remove some at each firing.
    pub fn evictor<New>(self, evictor: New) -> Windows<Assigner, Trigger, Selector, Chosen<New>> {
        self.try_evictor(Ok(evictor))
    }

    /// Keeps event-time windows open for this long after their end. With the default trigger, each
    /// element that comes in that time fires its window again.
    #[doc(alias = "allowedLateness")]
    pub fn allowed_lateness(self, lateness: impl IntoMillis) -> Self {
        Self { lateness: lateness.non_negative_millis("allowed lateness"), ..self }
    }

    fn map_assigner<New>(
        self,
        change: impl FnOnce(Assigner) -> Result<New, ConfigError>,
    ) -> Windows<New, Trigger, Selector, Evictor> {
        let Self { assigner, trigger, evictor, lateness, key } = self;
        Windows { assigner: assigner.and_then(change), trigger, evictor, lateness, key }
    }

    fn with_key<New>(self, key: New) -> Windows<Assigner, Trigger, New, Evictor> {
        let Self { assigner, trigger, evictor, lateness, .. } = self;
        Windows { assigner, trigger, evictor, lateness, key }
    }

    fn try_trigger<New>(
        self,
        trigger: Result<New, ConfigError>,
    ) -> Windows<Assigner, Chosen<New>, Selector, Evictor> {
        let Self { assigner, evictor, lateness, key, .. } = self;
        Windows { assigner, trigger: trigger.map(Chosen), evictor, lateness, key }
    }

    fn try_evictor<New>(
        self,
        evictor: Result<New, ConfigError>,
    ) -> Windows<Assigner, Trigger, Selector, Chosen<New>> {
        let Self { assigner, trigger, lateness, key, .. } = self;
        Windows { assigner, trigger, evictor: evictor.map(Chosen), lateness, key }
    }
}

impl<Assigner, Trigger, Selector, Evictor> Windows<Assigner, Trigger, Selector, Evictor> {
    /// Folds each window's elements with an aggregate. Returns a [`Job`].
    pub fn aggregate<T, F>(self, aggregate: F) -> JobOf<Self, T, Aggregating<F>>
    where
        Self: IntoJob<T>,
        F: AggregateFunction<T>,
    {
        self.into_job(Aggregating(aggregate), PassThrough)
    }

    /// Combines each window's elements into one. Returns a [`Job`].
    pub fn reduce<T, F>(self, reduce: F) -> JobOf<Self, T, Reducing<F>>
    where
        Self: IntoJob<T>,
        F: ReduceFunction<T>,
    {
        self.into_job(Reducing(Reduce(reduce)), PassThrough)
    }

    /// Keeps each window's elements, and emits them as a slice in order of arrival. Returns a
    /// [`Job`].
    pub fn buffer<T: Clone>(self) -> JobOf<Self, T, Buffering>
    where
        Self: IntoJob<T>,
    {
        self.into_job(Buffering, PassThrough)
    }
}

/// [`Windows`] whose key function and trigger fit the elements `T`.
pub trait IntoJob<T> {
    /// The [`Job`] with these contents and this window function.
    type Job<Contents, Function>;

    /// Makes the job.
    fn into_job<C, F>(self, contents: C, function: F) -> Self::Job<C, F>;
}

/// The [`Job`] that the windows `W` become.
pub type JobOf<W, T, Contents, Function = PassThrough> = <W as IntoJob<T>>::Job<Contents, Function>;

impl<T, Assigner, Trigger, Selector, Evictor> IntoJob<T>
    for Windows<Assigner, Trigger, Selector, Evictor>
where
    Trigger: TriggerChoice<T, Assigner>,
    Selector: KeySelector<T>,
    Evictor: EvictorChoice,
{
    type Job<C, F> = Job<T, Assigner, Trigger::Trigger, Selector, Evictor::Contents<C>, F>;

    fn into_job<C, F>(self, contents: C, function: F) -> Self::Job<C, F> {
        let setup = self.assigner.and_then(|assigner| {
            Ok(Setup {
                trigger: self.trigger?.into_trigger(&assigner),
                assigner,
                key: self.key,
                contents: self.evictor?.into_contents(contents),
                lateness: self.lateness?,
                may_slice: true,
            })
        });
        Job::new(setup, function)
    }
}
