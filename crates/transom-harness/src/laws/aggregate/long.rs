//! Inputs of thousands of elements, which reach caps, thresholds and the limits of narrow counters.
//!
//! Drawing and shrinking such inputs with proptest would take minutes. Here their lengths are
//! chosen, their elements are drawn once, and they shrink by bisection.

use std::fmt::Debug;
use std::io::Write;
use std::time::{Duration, Instant};

use proptest::strategy::Strategy;
use transom_core::AggregateFunction;

use super::input::Input;
use super::run::Run;
use super::source::Source;
use crate::laws::search::{Case, Failure, Verdict};
use crate::laws::{Comparison, Law, Violation};

/// The default length of the longest input.
pub(super) const LONGEST: usize = 70_000;

/// An aggregate or a definition that takes quadratic time would need minutes for [`LONGEST`].
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(10);

/// The usual values of caps and thresholds. None is more than twice the one before, so whatever the
/// threshold, some two halves are below it and their merge is above.
const LENGTHS: [usize; 13] =
    [100, 128, 256, 500, 512, 1000, 1024, 2048, 4096, 5000, 10_000, 20_000, 40_000];

/// How many elements are drawn. Longer inputs repeat them, and are tested against fewer laws.
const DRAWN: usize = 12_000;

/// The length of a run of one element that overflows an 8-bit counter.
const SHORT_RUN: usize = 300;

/// The laws to test around `length` elements, each with the lengths of its lists.
fn layouts(length: usize, all_laws: bool) -> Vec<(Law, Vec<usize>)> {
    let (half, rest, over) = (length / 2, length.div_ceil(2), length + 1);
    let mut layouts = vec![
        (Law::NoPanic, vec![over]),
        (Law::Definition, vec![over]),
        (Law::SplitAndMerge, vec![half, rest, 3]),
    ];
    if all_laws {
        layouts.extend([
            (Law::Identity, vec![over]),
            (Law::SplitAndMerge, vec![3, over, 3]),
            (Law::AddAfterMerge, vec![half, rest, 3]),
            (Law::OrderFree, vec![half, rest + 3]),
            (Law::SerdeRoundTrip, vec![over, 3]),
        ]);
    }
    layouts
}

impl<T, A, C> Run<'_, A, T, C>
where
    T: Clone + Debug,
    A: AggregateFunction<T, Output: Debug>,
    C: Comparison<A::Output>,
{
    /// Tests ever longer inputs up to `longest`, until `time_limit` has passed.
    pub(super) fn long(
        &self,
        source: &mut Source<impl Strategy<Value = T>>,
        longest: usize,
        time_limit: Option<Duration>,
    ) -> Result<(), Violation> {
        // Each round has a length, and the number of different elements that fill it.
        let runs =
            |length, divisor| vec![(length, 1); self.search.cases.div_ceil(divisor) as usize];
        let lengths = LENGTHS.into_iter().filter(|&length| length < longest).chain([longest]);
        let mut rounds = runs(SHORT_RUN.min(longest), 8);
        rounds.extend(lengths.map(|length| (length, DRAWN.min(length + 8))));
        // A counter for each value, or for some values only, grows fastest on a run of one element.
        rounds.extend(runs(longest, 32));

        let (start, mut drawn) = (Instant::now(), Vec::new());
        for (length, different) in rounds {
            let run = [source.element()];
            drawn.resize_with(different.max(drawn.len()), || source.element());
            let elements = if different == 1 { &run[..] } else { &drawn[..] };
            let all_laws = different > 1 && (length <= DRAWN || length == longest);
            for (law, lengths) in layouts(length, all_laws) {
                if time_limit.is_some_and(|limit| start.elapsed() > limit) {
                    warn_of_time_limit(length);
                    return Ok(());
                }
                // Any other law folds the same elements, and so meets the same panics.
                let is_covered = law == Law::NoPanic && self.includes(Law::SplitAndMerge);
                if self.includes(law) && !is_covered {
                    let lists = fill(&lengths, elements);
                    self.test_long(law, Input { lists, choices: source.choices() }, source)?;
                }
            }
        }
        Ok(())
    }

    fn test_long(
        &self,
        law: Law,
        case: Input<T>,
        source: &mut Source<impl Strategy<Value = T>>,
    ) -> Result<(), Violation> {
        let test = |input: &Input<T>| self.search.catch_panic(|| self.checks.check(law, input));
        let Err(evidence) = test(&case) else { return Ok(()) };
        Err(self.report(law, shrink(Failure { case, evidence }, source.simplest(), test)))
    }
}

/// Lists of these `lengths`, with `elements` in turn.
fn fill<T: Clone>(lengths: &[usize], elements: &[T]) -> Vec<Vec<T>> {
    let mut elements = elements.iter().cycle().cloned();
    lengths.iter().map(|&length| elements.by_ref().take(length).collect()).collect()
}

/// Makes all elements the same if the test still fails then, and shortens each list.
fn shrink<T: Clone + Debug>(
    mut failure: Failure<Input<T>>,
    simplest: T,
    test: impl Fn(&Input<T>) -> Verdict,
) -> Failure<Input<T>> {
    let adopt = |failure: &mut Failure<Input<T>>, lists| {
        let case = Input { lists, choices: failure.case.choices };
        test(&case).map_err(|evidence| *failure = Failure { case, evidence }).is_err()
    };
    let lengths = Vec::from_iter(failure.case.lists.iter().map(Vec::len));
    let first = failure.case.lists.iter().flatten().next().cloned();
    _ = [simplest].into_iter().chain(first).any(|it| adopt(&mut failure, fill(&lengths, &[it])));

    // Shortening one list can let another shrink further. The passes are few, as each is costly.
    for _ in 0..3 {
        let size = failure.case.size();
        for index in 0..lengths.len() {
            let mut shortest = 0;
            while shortest < failure.case.lists[index].len() {
                let mut lists = failure.case.lists.clone();
                let middle = shortest.midpoint(lists[index].len());
                lists[index].truncate(middle);
                if !adopt(&mut failure, lists) {
                    shortest = middle + 1;
                }
            }
        }
        if failure.case.size() == size {
            break;
        }
    }
    failure
}

/// Writes past the test runner's capture, which would hide the warning of a test that passes.
fn warn_of_time_limit(length: usize) {
    _ = writeln!(
        std::io::stderr(),
        "warning: the aggregate's laws ran out of time on inputs of {length} elements; \
         set `longest` to choose their length"
    );
}
