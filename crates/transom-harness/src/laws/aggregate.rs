//! The laws of aggregates and reduce functions. Accumulators are judged only by their results.

mod checks;
mod input;
mod long;
mod run;
mod source;

use std::fmt::Debug;
use std::ops::RangeInclusive;

use proptest::strategy::Strategy;
use serde::Serialize;
use serde::de::DeserializeOwned;
use transom_core::{AggregateFunction, MergeAggregate, Reduce, ReduceFunction};

use self::checks::Checks;
use self::run::Run;
use self::source::Source;
use super::search::{RoundTrip, Search, round_trip, settings};
use super::{Comparison, Equal, Law, Violation};

/// Asserts all laws of an aggregate on elements from a proptest strategy. That includes
/// [`Law::SerdeRoundTrip`] if the accumulator implements serde's traits.
///
/// Build [`AggregateLaws`] to change how results are compared or how long the search goes on.
#[macro_export]
macro_rules! assert_aggregate_laws {
    ($aggregate:expr, $elements:expr $(,)?) => {{
        #[allow(unused_imports, reason = "needed only if the accumulator has no serde")]
        use $crate::NoSerde as _;
        $crate::AggregateLaws::new($aggregate, $elements).with_serde().assert()
    }};
}

/// A `with_serde` that does nothing. Method lookup falls back to it when the accumulator does not
/// implement serde's traits.
#[doc(hidden)]
pub trait NoSerde: Sized {
    fn with_serde(self) -> Self {
        self
    }
}

impl<A: AggregateFunction<S::Value>, S: Strategy, C> NoSerde for AggregateLaws<A, S, C> {}

/// The laws of an aggregate `A`, checked on elements from the strategy `S`.
#[must_use = "nothing is checked until `assert` or `check`"]
pub struct AggregateLaws<A: AggregateFunction<S::Value>, S: Strategy, C = Equal> {
    under_test: UnderTest<A, S::Value>,
    elements: S,
    comparison: C,
    longest: Option<usize>,
    search: Search,
}

/// The aggregate under test, and the optional operations that some laws need.
struct UnderTest<A: AggregateFunction<T>, T> {
    aggregate: A,
    merge: Option<Merge<A, A::Accumulator>>,
    round_trip: Option<RoundTrip<A::Accumulator>>,
    definition: Option<Definition<T, A::Output>>,
}

type Merge<A, Accumulator> = fn(&A, &mut Accumulator, Accumulator);
type Definition<T, Output> = Box<dyn Fn(&[T]) -> Output>;

impl<A: AggregateFunction<S::Value>, S: Strategy> AggregateLaws<A, S> {
    /// The laws of an aggregate that merges.
    pub fn new(aggregate: A, elements: S) -> Self
    where
        A: MergeAggregate<S::Value>,
    {
        let mut laws = Self::without_merge(aggregate, elements);
        laws.under_test.merge = Some(A::merge);
        laws
    }

    /// The laws that apply to an aggregate without `merge`.
    pub fn without_merge(aggregate: A, elements: S) -> Self {
        let under_test = UnderTest { aggregate, merge: None, round_trip: None, definition: None };
        Self { under_test, elements, comparison: Equal, longest: None, search: Search::default() }
    }
}

impl<F: ReduceFunction<S::Value>, S: Strategy<Value: Clone>> AggregateLaws<Reduce<F>, S> {
    /// The laws of a reduce function. Its results are `Option`s, `None` for no elements.
    pub fn of_reduce(reduce: F, elements: S) -> Self {
        Self::new(Reduce(reduce), elements)
    }
}

impl<A, S: Strategy, C> AggregateLaws<A, S, C>
where
    A: AggregateFunction<S::Value, Accumulator: Serialize + DeserializeOwned>,
{
    /// Also checks [`Law::SerdeRoundTrip`], through postcard.
    pub fn with_serde(mut self) -> Self {
        self.under_test.round_trip = Some(round_trip);
        self
    }
}

impl<T, A, S, C> AggregateLaws<A, S, C>
where
    T: Clone + Debug,
    A: AggregateFunction<T, Output: Debug>,
    S: Strategy<Value = T>,
{
    /// Counts two results as the same if `same` says so, as floats and sketches need.
    pub fn compare_with<F>(self, same: F) -> AggregateLaws<A, S, F>
    where
        F: Fn(&A::Output, &A::Output) -> bool,
    {
        let Self { under_test, elements, longest, search, .. } = self;
        AggregateLaws { under_test, elements, comparison: same, longest, search }
    }

    /// Also checks [`Law::Definition`]: `definition` gives the right result for one or more
    /// elements. The other laws only show that an aggregate is consistent with itself.
    pub fn defined_by(mut self, definition: impl Fn(&[T]) -> A::Output + 'static) -> Self {
        self.under_test.definition = Some(Box::new(definition));
        self
    }

    /// Sets about how many elements the longest inputs have. Lower it for an aggregate that is not
    /// meant for large windows, or that is slow on them.
    ///
    /// The default is 70,000, which overflows a 16-bit counter. By default the search also stops
    /// lengthening its inputs after ten seconds, and says so on standard error.
    pub fn longest(self, elements: usize) -> Self {
        Self { longest: Some(elements), ..self }
    }

    settings!(C: Comparison<A::Output>);

    /// Searches for a broken law: [`Law::Determinism`] first, because every other law assumes it,
    /// and then the others on the smallest inputs first.
    pub fn check(&self) -> Result<(), Violation>
    where
        C: Comparison<A::Output>,
    {
        let checks = Checks { under_test: &self.under_test, comparison: &self.comparison };
        let run = Run { checks: &checks, search: &self.search };
        let (elements, longest) = (&self.elements, self.longest.unwrap_or(long::LONGEST));
        let independent = |list_length: usize| {
            move |lists: RangeInclusive<usize>| {
                let list_length = list_length.min(longest / lists.end()).max(1);
                input::lists_of(elements, lists, list_length)
            }
        };
        for list_length in [1, 8] {
            let search = &self.search.with_fewer_cases(4);
            Run { search, ..run }.determinism(independent(list_length)(2..=2))?;
        }
        for (list_length, most_lists) in [(1, 3), (2, 3), (8, 8)] {
            run.random(most_lists, independent(list_length))?;
        }

        let mut source = Source::new(elements, &self.search);
        let families = Vec::from_iter((0..self.search.cases.div_ceil(4)).map(|_| source.family()));
        if !families.is_empty() {
            run.random(3, |lists| input::relatives(&families, lists))?;
        }
        // These lists outgrow the small buffers that sketches and top-k lists start with.
        Run { search: &self.search.with_fewer_cases(64), ..run }.random(4, independent(300))?;

        let time_limit = self.longest.is_none().then_some(long::TIME_LIMIT);
        run.long(&mut source, longest, time_limit)
    }
}
