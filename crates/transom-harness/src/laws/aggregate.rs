//! The laws of aggregates and reduce functions. Accumulators are judged only by their results.

use std::fmt::Debug;

use proptest::prelude::*;
use proptest::sample::Index;
use serde::Serialize;
use serde::de::DeserializeOwned;
use transom_core::{AggregateFunction, MergeAggregate, Reduce, ReduceFunction};

use super::search::{Case, Search, Verdict, require_same, settings};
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
type RoundTrip<Accumulator> = fn(&Accumulator) -> postcard::Result<Accumulator>;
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
        Self { under_test, elements, comparison: Equal, search: Search::default() }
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
        self.under_test.round_trip = Some(|it| postcard::from_bytes(&postcard::to_allocvec(it)?));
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
        let Self { under_test, elements, search, .. } = self;
        AggregateLaws { under_test, elements, comparison: same, search }
    }

    /// Also checks [`Law::Definition`]: `definition` gives the right result for one or more
    /// elements. The other laws only show that an aggregate is consistent with itself.
    pub fn defined_by(mut self, definition: impl Fn(&[T]) -> A::Output + 'static) -> Self {
        self.under_test.definition = Some(Box::new(definition));
        self
    }

    settings!(C: Comparison<A::Output>);

    /// Searches for a broken law, on the smallest inputs first.
    pub fn check(&self) -> Result<(), Violation>
    where
        C: Comparison<A::Output>,
    {
        type Test<Laws, T> = fn(&Laws, &Input<T>) -> Verdict;
        let UnderTest { merge, round_trip, definition, .. } = &self.under_test;
        // The last round has lists long enough to outgrow the small buffers that sketches and top-k
        // lists start with.
        for (longest, most_parts, divisor) in [(1, 3, 1), (2, 3, 1), (8, 8, 1), (300, 4, 64)] {
            let laws: [(_, _, _, Test<Self, T>); _] = [
                (Law::Definition, definition.is_some(), 1, Self::definition),
                (Law::ReadOnlyResult, true, 1, Self::read_only_result),
                (Law::Identity, merge.is_some(), 1, Self::identity),
                (Law::Associativity, merge.is_some(), 3, Self::associativity),
                (Law::SplitAndMerge, merge.is_some(), most_parts, Self::split_and_merge),
                (Law::AddAfterMerge, merge.is_some(), 3, Self::add_after_merge),
                (Law::OrderFree, A::ORDER_FREE.is_some(), 2, Self::order_free),
                (Law::SerdeRoundTrip, round_trip.is_some(), 2, Self::serde_round_trip),
            ];
            for (law, _, count, test) in laws.into_iter().filter(|&(_, applies, ..)| applies) {
                let fewest = if law == Law::SplitAndMerge { 2 } else { count };
                let cases = parts(&self.elements, fewest..=count, longest);
                self.search.with_fewer_cases(divisor).run(law, cases, |parts| test(self, parts))?;
            }
        }
        Ok(())
    }
}

/// A value, with the expression that produced it for the report.
type Named<Accumulator> = (String, Accumulator);

impl<T, A, S, C> AggregateLaws<A, S, C>
where
    T: Clone + Debug,
    A: AggregateFunction<T, Output: Debug>,
    S: Strategy<Value = T>,
    C: Comparison<A::Output>,
{
    fn definition(&self, parts: &Input<T>) -> Verdict {
        let (Some(definition), a @ [_, ..]) = (&self.under_test.definition, &parts.lists[0][..])
        else {
            return Ok(());
        };
        let (name, folded) = self.fold(parts, [0]);
        let result = self.under_test.aggregate.get_result(&folded);
        self.same_results(("the definition".into(), definition(a)), (name, result))
    }

    fn read_only_result(&self, parts: &Input<T>) -> Verdict {
        let aggregate = &self.under_test.aggregate;
        let mut read = aggregate.create_accumulator();
        for element in &parts.lists[0] {
            aggregate.add(&mut read, element);
            aggregate.get_result(&read);
        }
        self.same(self.fold(parts, [0]), ("fold(a), read after each add,".into(), read))
    }

    fn identity(&self, parts: &Input<T>) -> Verdict {
        let a = || self.fold(parts, [0]);
        let empty = || ("empty".into(), self.under_test.aggregate.create_accumulator());
        self.same(a(), self.merge(a(), empty()))?;
        self.same(a(), self.merge(empty(), a()))
    }

    fn associativity(&self, parts: &Input<T>) -> Verdict {
        let part = |index| self.fold(parts, [index]);
        self.same(
            self.merge(self.merge(part(0), part(1)), part(2)),
            self.merge(part(0), self.merge(part(1), part(2))),
        )
    }

    fn split_and_merge(&self, parts: &Input<T>) -> Verdict {
        let all = 0..parts.lists.len();
        let mut trees = Vec::from_iter(all.clone().map(|index| self.fold(parts, [index])));
        for choice in &parts.choices[1..trees.len()] {
            let at = choice.index(trees.len() - 1);
            let merged = self.merge(trees.remove(at), trees.remove(at));
            trees.insert(at, merged);
        }
        self.same(self.fold(parts, all), trees.remove(0))
    }

    fn add_after_merge(&self, parts: &Input<T>) -> Verdict {
        self.same(
            self.add(self.merge(self.fold(parts, [0]), self.fold(parts, [1])), parts, 2),
            self.merge(self.fold(parts, [0]), self.fold(parts, [1, 2])),
        )
    }

    /// Any order can be reached by swapping adjacent runs of elements, so testing one swap is
    /// enough.
    fn order_free(&self, parts: &Input<T>) -> Verdict {
        let (a, b) = (|| self.fold(parts, [0]), || self.fold(parts, [1]));
        self.same(self.fold(parts, [0, 1]), self.fold(parts, [1, 0]))?;
        self.under_test
            .merge
            .map_or(Ok(()), |_| self.same(self.merge(a(), b()), self.merge(b(), a())))
    }

    fn serde_round_trip(&self, parts: &Input<T>) -> Verdict {
        let Some(round_trip) = self.under_test.round_trip else { return Ok(()) };
        let (a, b) = (|| self.fold(parts, [0]), || self.fold(parts, [1]));
        let restored = || match round_trip(&a().1) {
            Ok(restored) => Ok(("restored(fold(a))".to_owned(), restored)),
            Err(error) => Err(format!("postcard cannot carry fold(a): {error}")),
        };
        self.same(self.add(a(), parts, 1), self.add(restored()?, parts, 1))?;
        if self.under_test.merge.is_some() {
            self.same(self.merge(b(), a()), self.merge(b(), restored()?))?;
        }
        Ok(())
    }

    fn fold(
        &self,
        parts: &Input<T>,
        indexes: impl IntoIterator<Item = usize> + Clone,
    ) -> Named<A::Accumulator> {
        let names = Vec::from_iter(indexes.clone().into_iter().map(|it| name(it).to_string()));
        let elements = indexes.into_iter().flat_map(|index| &parts.lists[index]);
        (format!("fold({})", names.join(" ++ ")), self.under_test.aggregate.accumulate(elements))
    }

    fn add(
        &self,
        (made, mut accumulator): Named<A::Accumulator>,
        parts: &Input<T>,
        index: usize,
    ) -> Named<A::Accumulator> {
        parts.lists[index]
            .iter()
            .for_each(|it| self.under_test.aggregate.add(&mut accumulator, it));
        (format!("add({made}, {})", name(index)), accumulator)
    }

    fn merge(
        &self,
        (left, mut earlier): Named<A::Accumulator>,
        (right, later): Named<A::Accumulator>,
    ) -> Named<A::Accumulator> {
        let merge = self.under_test.merge.expect("the laws of merging apply only with a merge");
        merge(&self.under_test.aggregate, &mut earlier, later);
        (format!("merge({left}, {right})"), earlier)
    }

    fn same(&self, a: Named<A::Accumulator>, b: Named<A::Accumulator>) -> Verdict {
        let result = |(made, it)| (made, self.under_test.aggregate.get_result(&it));
        self.same_results(result(a), result(b))
    }

    fn same_results(&self, a: Named<A::Output>, b: Named<A::Output>) -> Verdict {
        let same = self.comparison.same(&a.1, &b.1);
        require_same(same, || [a, b].map(|(made, result)| (made, format!("{result:?}"))))
    }
}

/// The input of a law: lists of elements, named a, b, c and so on in reports, and the random
/// choices that shape a merge tree.
#[derive(Clone, Debug)]
struct Input<T> {
    lists: Vec<Vec<T>>,
    choices: [Index; 8],
}

fn name(index: usize) -> char {
    char::from(b"abcdefgh"[index])
}

/// A strategy for the input. Some elements repeat an earlier one, because a strategy with many
/// possible values would rarely give duplicates.
fn parts<T: Clone + Debug>(
    elements: impl Strategy<Value = T>,
    count: std::ops::RangeInclusive<usize>,
    longest: usize,
) -> impl Strategy<Value = Input<T>> {
    let pick = (elements, prop::option::weighted(0.2, any::<Index>()));
    let lists = prop::collection::vec(prop::collection::vec(pick, 0..=longest), count);
    (lists, any::<[Index; 8]>()).prop_map(|(lists, choices)| {
        let mut seen: Vec<T> = Vec::new();
        let mut resolve = |(fresh, repeat): (T, Option<Index>)| {
            let element =
                repeat.filter(|_| !seen.is_empty()).map_or(fresh, |it| it.get(&seen).clone());
            seen.push(element.clone());
            element
        };
        let lists = lists.into_iter().map(|list| list.into_iter().map(&mut resolve).collect());
        Input { lists: lists.collect(), choices }
    })
}

impl<T: Clone + Debug> Case for Input<T> {
    fn size(&self) -> usize {
        self.lists.iter().map(Vec::len).sum()
    }

    fn without(&self, index: usize) -> Self {
        let (mut smaller, mut positions) = (self.clone(), 0..);
        smaller.lists.iter_mut().for_each(|list| list.retain(|_| positions.next() != Some(index)));
        smaller
    }

    fn describe(&self) -> Vec<String> {
        let line = |(index, list)| format!("{} = {list:?}", name(index));
        self.lists.iter().enumerate().map(line).collect()
    }
}
