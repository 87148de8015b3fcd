//! Looking for the smallest input that breaks a law.

use std::panic::{AssertUnwindSafe, catch_unwind};

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};

use super::{Law, Violation};

/// The methods that all sets of laws have. `$bounds` are those of their `check`.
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

        /// [`check`](Self::check), but panics with the report.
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

/// The evidence against a law, if there is any.
pub(super) type Verdict = Result<(), String>;

/// The verdict on two named results.
pub(super) fn contrast(same: bool, results: impl FnOnce() -> [(String, String); 2]) -> Verdict {
    if same {
        return Ok(());
    }
    let results = results();
    let width = results.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    Err(results.map(|(name, result)| format!("{name:width$} gives {result}")).join("\n"))
}

/// The input of a law.
pub(super) trait Case: Sized {
    /// How many elements or steps it has.
    fn size(&self) -> usize;

    /// The case without one of them.
    fn without(&self, index: usize) -> Self;

    /// Its parts, a line for each.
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
    /// The same search with one case in `divisor`, for inputs that cost that much more.
    pub(super) fn thinned(&self, divisor: u32) -> Self {
        Self { cases: self.cases.div_ceil(divisor), ..self.clone() }
    }

    /// Holds `law` against random `cases`. A panic in `test` breaks it too.
    pub(super) fn run<C: Case + std::fmt::Debug>(
        &self,
        law: Law,
        cases: impl Strategy<Value = C>,
        test: impl Fn(&C) -> Verdict,
    ) -> Result<(), Violation> {
        self.run_blaming(law, cases, test, |_| law)
    }

    /// [`run`](Self::run), where a case may shrink to one that breaks a simpler law. `blame` says
    /// which.
    pub(super) fn run_blaming<C: Case + std::fmt::Debug>(
        &self,
        law: Law,
        cases: impl Strategy<Value = C>,
        test: impl Fn(&C) -> Verdict,
        blame: impl FnOnce(&C) -> Law,
    ) -> Result<(), Violation> {
        if self.except.contains(&law) {
            return Ok(());
        }
        let mut runner = TestRunner::new(Config {
            cases: self.cases.max(1),
            rng_seed: RngSeed::Fixed(self.seed),
            failure_persistence: None,
            max_shrink_iters: 4096,
            ..Config::default()
        });
        let test =
            |case: &C| catch_unwind(AssertUnwindSafe(|| test(case))).unwrap_or_else(panicked);
        let (mut evidence, mut case) =
            match runner.run(&cases, |case| test(&case).map_err(TestCaseError::fail)) {
                Ok(()) => return Ok(()),
                Err(TestError::Fail(evidence, case)) => (evidence.to_string(), case),
                Err(TestError::Abort(reason)) => panic!("the strategy gives no input: {reason}"),
            };

        // proptest tries to drop each element only once, and before it has simplified the others.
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
        Err(Violation {
            law: blame(&case),
            input: case.describe(),
            size,
            evidence,
            seed: self.seed,
        })
    }
}

fn panicked(payload: Box<dyn std::any::Any + Send>) -> Verdict {
    let message = payload.downcast_ref::<String>().map(String::as_str);
    Err(format!("a panic: {}", message.or(payload.downcast_ref().copied()).unwrap_or("?")))
}
