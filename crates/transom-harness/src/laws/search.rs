//! Looking for the smallest input that breaks a law.

use std::panic::{AssertUnwindSafe, catch_unwind};

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Law, Violation};

/// Defines the methods that all sets of laws share. `$bounds` is the `where` clause of the set's
/// `check`.
macro_rules! settings {
    ($($bounds:tt)*) => {
        /// Starts the random search from `seed`. The default is `TRANSOM_SEED` from the
        /// environment, or else 0, so that a test gives the same answer each time.
        pub fn seed(mut self, seed: u64) -> Self {
            self.search.seed = seed;
            self
        }

        /// Tries this many random inputs for each law and size of input. The default is 256.
        pub fn cases(mut self, cases: u32) -> Self {
            self.search.cases = cases;
            self
        }

        /// Leaves out a law that is not meant to hold.
        pub fn except(mut self, law: Law) -> Self {
            self.search.except.push(law);
            self
        }

        /// Runs [`check`](Self::check), and panics with the report if a law is broken.
        #[track_caller]
        pub fn assert(&self)
        where
            $($bounds)*
        {
            if let Err(violation) = self.check() {
                panic!("{violation}");
            }
        }
    };
}
pub(super) use settings;

/// The result of testing a law on one input. The error describes the violation.
pub(super) type Verdict = Result<(), String>;

/// Passes if `same`. Otherwise fails with both `results`, each under its name.
pub(super) fn require_same(same: bool, results: impl FnOnce() -> [(String, String); 2]) -> Verdict {
    if same {
        return Ok(());
    }
    let mut results = results();
    let [(_, a), (_, b)] = &mut results;
    let common = a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count();
    (*a, *b) = (excerpt(a, common), excerpt(b, common));
    let width = results.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    Err(results.map(|(name, result)| format!("{name:width$} gives {result}")).join("\n"))
}

/// `text` if it is short, and otherwise the part around the character at `position`.
fn excerpt(text: &str, position: usize) -> String {
    const WIDTH: usize = 60;
    let length = text.chars().count();
    if length <= 3 * WIDTH {
        return text.to_owned();
    }
    let start = position.saturating_sub(WIDTH / 2);
    let part = String::from_iter(text.chars().skip(start).take(WIDTH));
    let dots = |is_cut| if is_cut { "..." } else { "" };
    format!("{}{part}{}", dots(start > 0), dots(start + WIDTH < length))
}

/// Serializes a value and reads it back.
pub(super) type RoundTrip<V> = fn(&V) -> postcard::Result<V>;

/// The [`RoundTrip`] through the encoding of snapshots.
pub(super) fn round_trip<V: Serialize + DeserializeOwned>(value: &V) -> postcard::Result<V> {
    postcard::from_bytes(&postcard::to_allocvec(value)?)
}

/// The input of a law.
pub(super) trait Case: Sized {
    /// The number of elements or steps in the input.
    fn size(&self) -> usize;

    /// A copy of the input without the element or step at `index`.
    fn without(&self, index: usize) -> Self;

    /// One line of text for each part of the input.
    fn describe(&self) -> Vec<String>;
}

/// A list of steps.
impl<S: Clone + std::fmt::Debug> Case for Vec<S> {
    fn size(&self) -> usize {
        self.len()
    }

    fn without(&self, index: usize) -> Self {
        [&self[..index], &self[index + 1..]].concat()
    }

    fn describe(&self) -> Vec<String> {
        self.iter().enumerate().map(|(index, step)| format!("{index}: {step:?}")).collect()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Search {
    pub(super) seed: u64,
    pub(super) cases: u32,
    pub(super) except: Vec<Law>,
}

impl Default for Search {
    fn default() -> Self {
        let parse = |seed: String| seed.parse().expect("TRANSOM_SEED must be a whole number");
        Self {
            seed: std::env::var("TRANSOM_SEED").map_or(0, parse),
            cases: 256,
            except: Vec::new(),
        }
    }
}

impl Search {
    /// The same search with `divisor` times fewer cases, for inputs that are expensive to test.
    pub(super) fn with_fewer_cases(&self, divisor: u32) -> Self {
        Self { cases: self.cases.div_ceil(divisor), ..self.clone() }
    }

    /// Tests `law` on random `cases`. A panic in `test` counts as a violation.
    pub(super) fn run<C: Case + std::fmt::Debug>(
        &self,
        law: Law,
        cases: impl Strategy<Value = C>,
        test: impl Fn(&C) -> Verdict,
    ) -> Result<(), Violation> {
        self.run_and_classify(law, cases, test, |_| law)
    }

    /// Like [`run`](Self::run), for inputs that may shrink to a violation of a simpler law.
    /// `classify` names the law that the shrunk input breaks.
    pub(super) fn run_and_classify<C: Case + std::fmt::Debug>(
        &self,
        law: Law,
        cases: impl Strategy<Value = C>,
        test: impl Fn(&C) -> Verdict,
        classify: impl FnOnce(&C) -> Law,
    ) -> Result<(), Violation> {
        if self.except.contains(&law) {
            return Ok(());
        }
        match self.find(cases, test) {
            Some(failure) => Err(self.report(classify(&failure.case), failure)),
            None => Ok(()),
        }
    }

    /// Looks for one of `cases` that fails `test`, and shrinks it.
    pub(super) fn find<C: Case + std::fmt::Debug>(
        &self,
        cases: impl Strategy<Value = C>,
        test: impl Fn(&C) -> Verdict,
    ) -> Option<Failure<C>> {
        let test = |case: &C| self.catch_panic(|| test(case));
        let mut runner = TestRunner::new(self.config());
        let (mut evidence, mut case) =
            match runner.run(&cases, |case| test(&case).map_err(TestCaseError::fail)) {
                Ok(()) => return None,
                Err(TestError::Fail(evidence, case)) => (evidence.to_string(), case),
                Err(TestError::Abort(reason)) => panic!("the strategy gives no input: {reason}"),
            };

        // proptest tries to drop each element only once, before it has simplified the others. More
        // elements can often be dropped afterwards.
        let mut size = usize::MAX;
        while case.size() < size {
            size = case.size();
            for index in (0..size).rev() {
                let smaller = case.without(index);
                if let Err(still) = test(&smaller) {
                    (evidence, case) = (still, smaller);
                }
            }
        }
        Some(Failure { case, evidence })
    }

    /// The settings of a proptest runner for this search.
    pub(super) fn config(&self) -> Config {
        Config {
            cases: self.cases.max(1),
            rng_seed: RngSeed::Fixed(self.seed),
            failure_persistence: None,
            max_shrink_iters: 4096,
            ..Config::default()
        }
    }

    /// Runs `test`. A panic fails it, unless [`Law::NoPanic`] is left out.
    pub(super) fn catch_panic(&self, test: impl FnOnce() -> Verdict) -> Verdict {
        catch_unwind(AssertUnwindSafe(test)).unwrap_or_else(|payload| {
            if self.except.contains(&Law::NoPanic) {
                return Ok(());
            }
            let message = payload.downcast_ref::<String>().map(String::as_str);
            Err(format!("{PANIC}{}", message.or(payload.downcast_ref().copied()).unwrap_or("?")))
        })
    }

    /// Reports a failed test of `law`.
    pub(super) fn report(&self, law: Law, failure: Failure<impl Case>) -> Violation {
        let Failure { case, evidence } = failure;
        Violation { law, input: case.describe(), size: case.size(), evidence, seed: self.seed }
    }
}

/// How the evidence of a panic begins.
pub(super) const PANIC: &str = "a panic: ";

/// An input that fails a test, and the test's verdict on it.
pub(super) struct Failure<C> {
    pub(super) case: C,
    pub(super) evidence: String,
}
