//! What each law demands of an aggregate on one input.

use std::fmt::Debug;

use transom_core::AggregateFunction;

use super::UnderTest;
use super::input::{Input, name};
use crate::laws::search::{Verdict, require_same};
use crate::laws::{Comparison, Law};

/// A value, with the expression that produced it for the report.
type Named<Accumulator> = (String, Accumulator);

/// An aggregate, and how its results are compared.
pub(super) struct Checks<'a, A: AggregateFunction<T>, T, C> {
    pub(super) under_test: &'a UnderTest<A, T>,
    pub(super) comparison: &'a C,
}

impl<T, A, C> Checks<'_, A, T, C>
where
    A: AggregateFunction<T, Output: Debug>,
    C: Comparison<A::Output>,
{
    /// Whether the aggregate has the operations that `law` is about.
    pub(super) fn applies(&self, law: Law) -> bool {
        match law {
            Law::Definition => self.under_test.definition.is_some(),
            Law::Identity | Law::Associativity | Law::SplitAndMerge | Law::AddAfterMerge => {
                self.under_test.merge.is_some()
            }
            Law::OrderFree => A::ORDER_FREE.is_some(),
            Law::SerdeRoundTrip => self.under_test.round_trip.is_some(),
            _ => true,
        }
    }

    /// Tests `law` on `input`, which has as many lists as the law needs.
    pub(super) fn check(&self, law: Law, input: &Input<T>) -> Verdict {
        match law {
            Law::NoPanic => self.no_panic(input),
            Law::Definition => self.definition(input),
            Law::ReadOnlyResult => self.read_only_result(input),
            Law::Identity => self.identity(input),
            Law::Associativity => self.associativity(input),
            Law::SplitAndMerge => self.split_and_merge(input),
            Law::AddAfterMerge => self.add_after_merge(input),
            Law::OrderFree => self.order_free(input),
            Law::SerdeRoundTrip => self.serde_round_trip(input),
            _ => unreachable!("{law:?} is not checked on a single run of an aggregate"),
        }
    }

    /// Folds each list, folds all of them, and merges their folds. Each result must be the same in
    /// `repeats` more runs.
    pub(super) fn determinism(&self, input: &Input<T>, repeats: usize) -> Verdict {
        let repeat = |make: &dyn Fn() -> Named<A::Accumulator>| {
            (0..repeats).try_for_each(|_| {
                let (made, again) = make();
                self.same(make(), (format!("{made}, run again,"), again))
            })
        };
        let (all, fold) = (0..input.lists.len(), |index| self.fold(input, [index]));
        all.clone().try_for_each(|index| repeat(&|| fold(index)))?;
        repeat(&|| self.fold(input, all.clone()))?;
        if self.under_test.merge.is_some() {
            repeat(&|| all.clone().skip(1).map(fold).fold(fold(0), |a, b| self.merge(a, b)))?;
        }
        Ok(())
    }

    fn no_panic(&self, input: &Input<T>) -> Verdict {
        self.under_test.aggregate.get_result(&self.fold(input, [0]).1);
        Ok(())
    }

    fn definition(&self, input: &Input<T>) -> Verdict {
        let (Some(definition), a @ [_, ..]) = (&self.under_test.definition, &input.lists[0][..])
        else {
            return Ok(());
        };
        let (name, folded) = self.fold(input, [0]);
        let result = self.under_test.aggregate.get_result(&folded);
        self.same_results(("the definition".into(), definition(a)), (name, result))
    }

    fn read_only_result(&self, input: &Input<T>) -> Verdict {
        let aggregate = &self.under_test.aggregate;
        let mut read = aggregate.create_accumulator();
        for element in &input.lists[0] {
            aggregate.add(&mut read, element);
            aggregate.get_result(&read);
        }
        self.same(self.fold(input, [0]), ("fold(a), read after each add,".into(), read))
    }

    fn identity(&self, input: &Input<T>) -> Verdict {
        let a = || self.fold(input, [0]);
        let empty = || ("empty".into(), self.under_test.aggregate.create_accumulator());
        self.same(a(), self.merge(a(), empty()))?;
        self.same(a(), self.merge(empty(), a()))
    }

    fn associativity(&self, input: &Input<T>) -> Verdict {
        let part = |index| self.fold(input, [index]);
        self.same(
            self.merge(self.merge(part(0), part(1)), part(2)),
            self.merge(part(0), self.merge(part(1), part(2))),
        )
    }

    fn split_and_merge(&self, input: &Input<T>) -> Verdict {
        let all = 0..input.lists.len();
        let mut trees = Vec::from_iter(all.clone().map(|index| self.fold(input, [index])));
        for choice in &input.choices[1..trees.len()] {
            let at = choice.index(trees.len() - 1);
            let merged = self.merge(trees.remove(at), trees.remove(at));
            trees.insert(at, merged);
        }
        self.same(self.fold(input, all), trees.remove(0))
    }

    fn add_after_merge(&self, input: &Input<T>) -> Verdict {
        self.same(
            self.add(self.merge(self.fold(input, [0]), self.fold(input, [1])), input, 2),
            self.merge(self.fold(input, [0]), self.fold(input, [1, 2])),
        )
    }

    /// Any order can be reached by swapping adjacent runs of elements, so testing one swap is
    /// enough.
    fn order_free(&self, input: &Input<T>) -> Verdict {
        let (a, b) = (|| self.fold(input, [0]), || self.fold(input, [1]));
        self.same(self.fold(input, [0, 1]), self.fold(input, [1, 0]))?;
        self.under_test
            .merge
            .map_or(Ok(()), |_| self.same(self.merge(a(), b()), self.merge(b(), a())))
    }

    fn serde_round_trip(&self, input: &Input<T>) -> Verdict {
        let Some(round_trip) = self.under_test.round_trip else { return Ok(()) };
        let (a, b) = (|| self.fold(input, [0]), || self.fold(input, [1]));
        let restored = || match round_trip(&a().1) {
            Ok(restored) => Ok(("restored(fold(a))".to_owned(), restored)),
            Err(error) => Err(format!("postcard cannot carry fold(a): {error}")),
        };
        self.same(self.add(a(), input, 1), self.add(restored()?, input, 1))?;
        if self.under_test.merge.is_some() {
            self.same(self.merge(b(), a()), self.merge(b(), restored()?))?;
        }
        Ok(())
    }

    fn fold(
        &self,
        input: &Input<T>,
        indexes: impl IntoIterator<Item = usize> + Clone,
    ) -> Named<A::Accumulator> {
        let names = Vec::from_iter(indexes.clone().into_iter().map(|it| name(it).to_string()));
        let elements = indexes.into_iter().flat_map(|index| &input.lists[index]);
        (format!("fold({})", names.join(" ++ ")), self.under_test.aggregate.accumulate(elements))
    }

    fn add(
        &self,
        (made, mut accumulator): Named<A::Accumulator>,
        input: &Input<T>,
        index: usize,
    ) -> Named<A::Accumulator> {
        input.lists[index]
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
