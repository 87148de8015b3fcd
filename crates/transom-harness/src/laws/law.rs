//! The statement of each law, and the report of a violation.

use std::fmt;

macro_rules! laws {
    ($($law:ident: $statement:literal, $consequence:literal;)+) => {
        /// A property that an aggregate, a trigger, a job or a backend must have.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Law {
            $(#[doc = $statement] $law,)+
        }

        impl Law {
            /// What the law says.
            pub fn statement(self) -> &'static str {
                match self { $(Self::$law => $statement,)+ }
            }

            /// What goes wrong in a job when the law is broken.
            pub fn consequence(self) -> &'static str {
                match self { $(Self::$law => $consequence,)+ }
            }
        }
    };
}

laws! {
    NoPanic: "The aggregate does not panic.",
        "The job stops. If the panic is an overflow, a release build goes on with a wrong value.";

    Determinism: "The same elements, added and merged in the same way, give the same result every time.",
        "Two runs of one job disagree. Suspect the order of a `HashMap` or `HashSet`, a clock, or state outside the accumulator.";
    Definition: "The aggregate's result is the one that its definition gives.",
        "Windows report wrong values, whether or not they merge.";
    Identity: "Merging with an empty accumulator, on either side, changes nothing.",
        "Results are wrong whenever partial results are merged, as when two sessions meet.";
    Associativity: "It does not matter which two of three accumulators merge first.",
        "A session's result depends on the order in which its gaps were bridged.";
    SplitAndMerge: "Elements that are split in any way and merged in any tree give the result of one fold.",
        "A merged session gives a different result from one session of the same elements.";
    AddAfterMerge: "Adding after a merge is the same as merging after the add.",
        "A session goes wrong with the first element after it has merged.";
    ReadOnlyResult: "`get_result` changes nothing.",
        "An early or late firing changes what the window reports afterwards.";
    OrderFree: "An aggregate that promises `ORDER_FREE` gives one result for every order of its elements.",
        "Sliding windows rely on that promise to share partial results, and report wrong values.";
    SerdeRoundTrip: "An accumulator that was serialized and read back behaves as the original.",
        "Windows that were open at a checkpoint are wrong after a restore, or on a disk backend.";

    StateIdentity: "A trigger's state is unchanged by a session that grows, or that meets a window with the default state.",
        "Each element that extends a session corrupts the trigger's state.";
    StateAssociativity: "It does not matter which of three windows' trigger states merge first.",
        "When a session fires depends on the order in which its gaps were bridged.";
    StateCommutativity: "Trigger states merge to the same state in any order.",
        "When a session fires depends on which of its parts came first in time.";
    MergedSession: "Until it first fires, a merged session is in the state of one that grew by the same elements.",
        "A session fires too early, too late or never once two of its parts have met.";
    TimersSurviveMerge: "After a merge and the element that caused it, a session has the timers that it would have had without the merge.",
        "The source windows' timers are deleted with them, so the merged session misses a firing.";
    Clear: "`clear` leaves the default state and no timer.",
        "A wrapping trigger that starts this one afresh gets stale state, or firings from stale timers.";
    WaitsForEnd: "A trigger that promises `waits_for_end` only sets a timer at the window's last moment.",
        "Sliding windows rely on that promise to skip `on_element`, and lose what it would have done.";
    StateRoundTrip: "A trigger whose state was serialized and read back behaves as the original.",
        "Windows fire too early, too late or never after a restore, or on a disk backend.";

    Model: "The operator does what the naive model does, on every layout and batch size.",
        "The job gives wrong results. Suspect a `merge` or an `ORDER_FREE` promise: the model uses neither.";
    Restore: "An operator that was restored from a snapshot goes on as the saved one would have.",
        "The job gives wrong results after a restart. Suspect a field that serde skips, or state in a function's own fields.";

    Rows: "A backend returns the row that was last stored for each key, and visits each non-empty row once.",
        "Windows lose elements, or get those of other keys.";
    MergeNamespaces: "`merge_namespaces` removes each source, folds those present, and merges the result into the target.",
        "Sessions that meet lose or double their contents.";
    Wakes: "A backend wakes each key by its earliest wake time, in time order, and `next_wake` is never later than that.",
        "Windows fire late, out of order or never.";
    Changes: "`take_changes` reports each key that was written or removed since its last call.",
        "A job that resumes from a checkpoint has outdated windows, or windows that had closed.";
    RepeatableOrder: "A backend visits keys in the same order whenever it gets the same calls.",
        "Two runs of one job give their results in different orders.";
    EmptyRowsGo: "A backend removes empty rows before they accumulate.",
        "Memory grows with every key that the job has ever seen.";
}

/// A broken law, with the smallest input found that breaks it.
///
/// `Debug` prints the same report as `Display`, so that `unwrap` and `?` are readable in tests.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The law.
    pub law: Law,
    /// The shrunk input, with one line for each of its parts.
    pub input: Vec<String>,
    /// The number of elements or steps in the input.
    pub size: usize,
    /// The two results that differ, or the panic message.
    pub evidence: String,
    /// The seed that reproduces this search.
    pub seed: u64,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { law, input, evidence, seed, .. } = self;
        writeln!(f, "The law {law:?} is broken: {}", law.statement())?;
        writeln!(f, "Input:")?;
        input.iter().try_for_each(|line| writeln!(f, "    {line}"))?;
        writeln!(f, "Results:")?;
        evidence.lines().try_for_each(|line| writeln!(f, "    {line}"))?;
        writeln!(f, "In a job: {}", law.consequence())?;
        write!(f, "To repeat: `.seed({seed})`, or TRANSOM_SEED={seed}")
    }
}

impl fmt::Debug for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for Violation {}
