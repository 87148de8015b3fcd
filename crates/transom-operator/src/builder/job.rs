use std::hash::Hash;
use std::marker::PhantomData;

use transom_assigner::WindowAssigner;
use transom_core::{ConfigError, IntoMillis, TimeDomain, Timestamp};
use transom_state::{Backend, HeapBackend};
use transom_trigger::{Environment, Trigger};

use crate::changelog::Changelog;
use crate::contents::Contents;
use crate::engine::{Holds, KeyRow, Layout, Parts, Plan, Rules};
use crate::expiring::Expiring;
use crate::function::{Apply, PassThrough};
use crate::key::KeySelector;
use crate::observer::Observer;
use crate::{Counters, WindowFunction, WindowOperator};

/// A job that is ready to [`build`](Self::build). [`Windows`](crate::Windows) makes one.
///
/// The type parameters record the job's parts, and you never need to write them: `T` is the element,
/// `Selector` finds its key, and `Contents` is what a window keeps. To store a running job, box the
/// operator with [`boxed`](crate::Operator::boxed).
#[derive(Clone, Debug)]
#[must_use]
pub struct Job<T, Assigner, Trigger, Selector, Contents, Function = PassThrough, Observer = ()> {
    setup: Result<Setup<Assigner, Trigger, Selector, Contents>, ConfigError>,
    function: Function,
    observer: Observer,
    elements: PhantomData<fn(&T)>,
}

#[derive(Clone, Debug)]
pub(super) struct Setup<Assigner, Trigger, Selector, Contents> {
    pub(super) assigner: Assigner,
    pub(super) trigger: Trigger,
    pub(super) key: Selector,
    pub(super) contents: Contents,
    pub(super) lateness: i64,
    pub(super) may_slice: bool,
}

impl<T, A, Tr, S, C, F, O> Parts for Job<T, A, Tr, S, C, F, O>
where
    A: WindowAssigner<T>,
    Tr: Trigger<T, A::Window>,
    S: KeySelector<T>,
    C: Contents<T, A::Window>,
    F: WindowFunction<S::Key, A::Window, C::Result>,
    O: Observer<S::Key, A::Window>,
{
    type Element = T;
    type Key = S::Key;
    type Window = A::Window;
    type KeySelector = S;
    type Assigner = A;
    type Trigger = Tr;
    type Contents = C;
    type Function = F;
    type Observer = O;

    fn assemble(self) -> Result<(S, A, Rules<Self>), ConfigError> {
        let Setup { assigner, trigger, key, contents, lateness, may_slice } = self.setup?;
        let domain = assigner.domain();
        let rules = Rules {
            first_is_due_first: lateness == 0
                && assigner.ends_in_order()
                && trigger.waits_for_end(domain),
            trigger,
            contents,
            pool: Default::default(),
            function: self.function,
            observer: self.observer,
            domain,
            lateness: if domain == TimeDomain::Event { lateness } else { 0 },
            may_slice,
            keeps_empty_panes: true,
            splits: false,
            env: Environment::new(domain),
            clock_passed: Timestamp::MIN,
            holds: Holds::default(),
            counters: Counters::default(),
            sliced_windows: 0,
            #[cfg(feature = "serde")]
            last_save: Default::default(),
        };
        Ok((key, assigner, rules))
    }
}

impl<T, Assigner, Trigger, Selector, Contents, Function>
    Job<T, Assigner, Trigger, Selector, Contents, Function>
{
    pub(super) fn new(
        setup: Result<Setup<Assigner, Trigger, Selector, Contents>, ConfigError>,
        function: Function,
    ) -> Self {
        Self { setup, function, observer: (), elements: PhantomData }
    }
}

impl<T, Assigner, Trigger, Selector, Contents, Observer>
    Job<T, Assigner, Trigger, Selector, Contents, PassThrough, Observer>
{
    /// Emits `function(key, window, result)` for each firing, in place of the result.
    pub fn apply<F, V>(
        self,
        function: F,
    ) -> Job<T, Assigner, Trigger, Selector, Contents, Apply<F>, Observer>
    where
        Assigner: WindowAssigner<T>,
        Selector: KeySelector<T>,
        Contents: crate::parts::Contents<T, Assigner::Window>,
        F: FnMut(&Selector::Key, &Assigner::Window, &Contents::Result) -> V,
    {
        self.process(Apply(function))
    }

    /// Hands each firing's result to a [`WindowFunction`], which may keep state and emit any
    /// number of values.
    pub fn process<F>(
        self,
        function: F,
    ) -> Job<T, Assigner, Trigger, Selector, Contents, F, Observer> {
        Job { setup: self.setup, function, observer: self.observer, elements: PhantomData }
    }
}

impl<T, Assigner, Trigger, Selector, Contents, Function, Observer>
    Job<T, Assigner, Trigger, Selector, Contents, Function, Observer>
{
    /// Makes the output a changelog. Before each firing, the window's previous result is
    /// [retracted](crate::Firing::retraction), and so are the results of windows that have merged
    /// into it. Applying the changelog leaves each window's latest result. A firing that purges is
    /// never retracted.
    ///
    /// ```
    /// use transom_operator::{Collected, Operator, Windows};
    ///
    /// let sums = Windows::session(10).allowed_lateness(100).reduce(|a: i32, b: &i32| a + b);
    /// let (mut sums, mut out) = (sums.changelog().build()?, Collected::default());
    /// sums.push(1, 0, &mut out)?;
    /// sums.push(2, 18, &mut out)?;
    /// sums.advance_watermark(30, &mut out)?;
    /// sums.push(4, 9, &mut out)?;
    ///
    /// let log = out.firings.iter().map(|firing| {
    ///     format!("{}{}={}", if firing.retraction { '-' } else { '+' }, firing.window, firing.value)
    /// });
    /// assert!(log.eq(["+[0, 10)=1", "+[18, 28)=2", "-[0, 10)=1", "-[18, 28)=2", "+[0, 28)=7"]));
    /// # Ok::<(), transom_operator::Error>(())
    /// ```
    pub fn changelog(
        self,
    ) -> Job<T, Assigner, Trigger, Selector, Contents, Changelog<Function>, Observer> {
        let Self { setup, function, observer, elements } = self;
        Job { setup, function: Changelog(function), observer, elements }
    }

    /// Resets the window function's [`key_state`](crate::WindowContext::key_state) once a key has
    /// not fired for `ttl` in `domain`, so that the key can be forgotten. A firing exactly `ttl`
    /// after the last still finds the state.
    ///
    /// If the windows are in `domain` too, a firing counts as of its window's last moment, or
    /// later if it is late. So the results do not depend on how far the watermark jumps. Otherwise,
    /// and in a window that never ends, it counts as of the watermark or the clock.
    #[doc(alias = "StateTtlConfig")]
    pub fn key_state_ttl(
        self,
        domain: TimeDomain,
        ttl: impl IntoMillis,
    ) -> Job<T, Assigner, Trigger, Selector, Contents, Expiring<Function>, Observer>
    where
        Assigner: WindowAssigner<T>,
    {
        let Self { setup, function, observer, elements } = self;
        let ttl = ttl.positive_millis("time to live");
        let in_domain = setup.as_ref().ok().filter(|setup| setup.assigner.domain() == domain);
        let lateness = in_domain.map(|setup| setup.lateness);
        let function = Expiring { function, domain, ttl: ttl.clone().unwrap_or(1), lateness };
        Job { setup: ttl.and(setup), function, observer, elements }
    }

    /// Reports each step of the operator to an [`Observer`](crate::observer::Observer).
    pub fn observe<New>(
        self,
        observer: New,
    ) -> Job<T, Assigner, Trigger, Selector, Contents, Function, New> {
        Job { setup: self.setup, function: self.function, observer, elements: PhantomData }
    }

    /// Gives each sliding window its own accumulator, even if the aggregate is order-free. The
    /// results are the same, so tests use this to check slicing.
    pub fn without_slicing(self) -> Self {
        Self { setup: self.setup.map(|setup| Setup { may_slice: false, ..setup }), ..self }
    }

    /// Makes the operator, with its state on the heap.
    ///
    /// The bound `Plan` holds if the job's parts fit together. With merging windows, the trigger and
    /// the aggregate must be able to merge. `K` is the key, and `KeyRow` the state of one key.
    // `K` keeps associated types out of the signature. With one there, rustc says only that the
    // method's bounds are not met, and drops the message of the trait that is missing.
    pub fn build<K>(self) -> Result<WindowOperator<Self, HeapBackend<K, KeyRow<Self>>>, ConfigError>
    where
        Self: Plan<Key = K>,
        K: Hash + Eq,
    {
        self.build_with(HeapBackend::default())
    }

    /// Makes the operator, with its state in `backend`, which must be empty.
    pub fn build_with<B>(self, backend: B) -> Result<WindowOperator<Self, B>, ConfigError>
    where
        Self: Plan,
        B: Backend<<Self as Parts>::Key, KeyRow<Self>>,
    {
        let (key, assigner, mut rules) = self.assemble()?;
        rules.keeps_empty_panes = <Self as Plan>::Layout::NEEDS_EMPTY_PANES;
        rules.splits = rules.can_split(&assigner);
        <Self as Plan>::Layout::check(&rules)?;
        Ok(WindowOperator { key, assigner, rules, backend })
    }
}
