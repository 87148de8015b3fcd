//! Searching random inputs for a violation of an aggregate's laws.

use std::cell::Cell;
use std::fmt::Debug;
use std::ops::RangeInclusive;

use proptest::strategy::Strategy;
use transom_core::AggregateFunction;

use super::checks::Checks;
use super::input::Input;
use crate::laws::search::{Failure, PANIC, Search};
use crate::laws::{Comparison, Law, Violation};

/// Two runs of a result that depends on hash order can agree by chance. This many pairs do not.
const REPEATS: usize = 32;

/// One check of an aggregate's laws.
pub(super) struct Run<'a, A: AggregateFunction<T>, T, C> {
    pub(super) checks: &'a Checks<'a, A, T, C>,
    pub(super) search: &'a Search,
}

impl<T, A, C> Run<'_, A, T, C>
where
    T: Clone + Debug,
    A: AggregateFunction<T, Output: Debug>,
    C: Comparison<A::Output>,
{
    pub(super) fn includes(&self, law: Law) -> bool {
        self.checks.applies(law) && !self.search.except.contains(&law)
    }

    pub(super) fn determinism(
        &self,
        inputs: impl Strategy<Value = Input<T>>,
    ) -> Result<(), Violation> {
        // One repeat for each input is enough to search, but shrinking needs a reliable verdict.
        let repeats = Cell::new(1);
        let test = |input: &_| {
            self.checks.determinism(input, repeats.get()).inspect_err(|_| repeats.set(REPEATS))
        };
        self.search.run(Law::Determinism, inputs, test).map_err(classify_panic)
    }

    /// Tests each law on `inputs(number of lists)`. Elements are split into up to `most_lists`.
    pub(super) fn random<S: Strategy<Value = Input<T>>>(
        &self,
        most_lists: usize,
        inputs: impl Fn(RangeInclusive<usize>) -> S,
    ) -> Result<(), Violation> {
        let laws = [
            (Law::Definition, 1..=1),
            (Law::ReadOnlyResult, 1..=1),
            (Law::Identity, 1..=1),
            (Law::Associativity, 3..=3),
            (Law::SplitAndMerge, 2..=most_lists),
            (Law::AddAfterMerge, 3..=3),
            (Law::OrderFree, 2..=2),
            (Law::SerdeRoundTrip, 2..=2),
        ];
        for (law, lists) in laws.into_iter().filter(|&(law, _)| self.includes(law)) {
            if let Some(failure) = self.search.find(inputs(lists), |it| self.checks.check(law, it))
            {
                return Err(self.report(law, failure));
            }
        }
        Ok(())
    }

    /// Blames `law`, unless the aggregate is not even deterministic on this input.
    pub(super) fn report(&self, law: Law, failure: Failure<Input<T>>) -> Violation {
        if self.includes(Law::Determinism)
            && let Err(evidence) =
                self.search.catch_panic(|| self.checks.determinism(&failure.case, REPEATS))
        {
            return classify_panic(
                self.search.report(Law::Determinism, Failure { evidence, ..failure }),
            );
        }
        classify_panic(self.search.report(law, failure))
    }
}

/// A panic says nothing about the law whose test happened to meet it.
fn classify_panic(violation: Violation) -> Violation {
    let law = if violation.evidence.starts_with(PANIC) { Law::NoPanic } else { violation.law };
    Violation { law, ..violation }
}
