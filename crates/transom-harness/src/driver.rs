use std::fmt::Debug;
use std::mem;

use transom_core::{TimeDomain, Timestamp};
use transom_operator::{Collected, Firing, Operator};

use crate::diff::diff;
use crate::{Inspect, Step, WindowView};

type Value<O> = <<O as Operator>::Output as ToOwned>::Owned;

/// Runs a script on an operator, and asserts on its output and state.
///
/// Every method panics if the operator fails or an assertion does not hold. An assertion on output
/// consumes all output since the previous one. Order matters within a key, but not between keys.
pub struct Driver<O: Operator<Output: ToOwned>> {
    operator: O,
    out: Collected<O::Element, O::Key, O::Window, Value<O>>,
}

impl<O> Driver<O>
where
    O: Operator<Element: Clone, Key: Clone + Debug, Output: ToOwned>,
{
    /// Drives `operator`.
    pub fn new(operator: O) -> Self {
        Self { operator, out: Collected::default() }
    }

    /// The operator, to read its counters or metrics.
    pub fn operator(&mut self) -> &mut O {
        &mut self.operator
    }

    /// Applies each of `steps` to the operator.
    #[track_caller]
    pub fn run(&mut self, steps: impl IntoIterator<Item = Step<O::Element>>) -> &mut Self {
        for step in steps {
            if let Err(error) = step.apply(&mut self.operator, &mut self.out) {
                panic!("the operator failed: {error}");
            }
        }
        self
    }

    /// Pushes an element.
    #[track_caller]
    pub fn push(&mut self, element: O::Element, timestamp: Timestamp) -> &mut Self {
        self.run([Step::Element(element, timestamp)])
    }

    /// Advances the watermark.
    #[track_caller]
    pub fn watermark(&mut self, time: Timestamp) -> &mut Self {
        self.run([Step::Watermark(time)])
    }

    /// Advances the clock.
    #[track_caller]
    pub fn clock(&mut self, time: Timestamp) -> &mut Self {
        self.run([Step::Clock(time)])
    }

    /// Ends the input.
    #[track_caller]
    pub fn finish(&mut self) -> &mut Self {
        self.run([Step::Finish])
    }

    /// Removes and returns the firings so far, so that you can assert on their timing or index.
    pub fn take_firings(&mut self) -> Vec<Firing<O::Key, O::Window, Value<O>>> {
        mem::take(&mut self.out.firings)
    }

    /// Asserts the key, window and value of each firing that is not a retraction.
    #[track_caller]
    pub fn assert_fired<Q: Debug>(
        &mut self,
        expected: impl IntoIterator<Item = (Q, O::Window, Value<O>)>,
    ) -> &mut Self
    where
        O::Key: PartialEq<Q>,
        Value<O>: PartialEq + Debug,
    {
        let firings = self.out.firings.extract_if(.., |firing| !firing.retraction);
        assert_rows("firings", expected, firings.map(|it| (it.key, it.window, it.value)));
        self
    }

    /// Asserts the key, window and value of each retraction.
    #[track_caller]
    pub fn assert_retracted<Q: Debug>(
        &mut self,
        expected: impl IntoIterator<Item = (Q, O::Window, Value<O>)>,
    ) -> &mut Self
    where
        O::Key: PartialEq<Q>,
        Value<O>: PartialEq + Debug,
    {
        let firings = self.out.firings.extract_if(.., |firing| firing.retraction);
        assert_rows("retractions", expected, firings.map(|it| (it.key, it.window, it.value)));
        self
    }

    /// Asserts each late element and its timestamp.
    #[track_caller]
    pub fn assert_late(
        &mut self,
        expected: impl IntoIterator<Item = (O::Element, Timestamp)>,
    ) -> &mut Self
    where
        O::Element: PartialEq + Debug,
    {
        let (expected, late) = (Vec::from_iter(expected), mem::take(&mut self.out.late));
        assert_lines("late elements", expected == late, &expected, &late);
        self
    }

    /// Asserts that nothing fired and nothing was late.
    #[track_caller]
    pub fn assert_silent(&mut self) -> &mut Self
    where
        O::Element: PartialEq + Debug,
        Value<O>: Debug,
    {
        let firings = self.take_firings();
        assert_lines("firings", firings.is_empty(), &[(); 0], &firings);
        self.assert_late([])
    }
}

impl<O> Driver<O>
where
    O: Inspect<Key: Clone + Debug, Output: ToOwned>,
{
    /// Asserts every timer that the trigger has set. Cleanup timers are not among them.
    #[track_caller]
    pub fn assert_timers<Q: Debug>(
        &mut self,
        expected: impl IntoIterator<Item = (Q, O::Window, (TimeDomain, Timestamp))>,
    ) -> &mut Self
    where
        O::Key: PartialEq<Q>,
    {
        assert_rows("timers", expected, self.rows(|open| open.timers));
        self
    }

    /// Asserts the accumulator or elements of every window that is not empty.
    #[track_caller]
    pub fn assert_contents<Q: Debug>(
        &mut self,
        expected: impl IntoIterator<Item = (Q, O::Window, O::Contents)>,
    ) -> &mut Self
    where
        O::Key: PartialEq<Q>,
        O::Contents: Clone + PartialEq + Debug,
    {
        assert_rows("contents", expected, self.rows(|open| open.contents.cloned()));
        self
    }

    /// Asserts the trigger's state for every open window.
    #[track_caller]
    pub fn assert_trigger_states<Q: Debug>(
        &mut self,
        expected: impl IntoIterator<Item = (Q, O::Window, O::TriggerState)>,
    ) -> &mut Self
    where
        O::Key: PartialEq<Q>,
        O::TriggerState: Clone + PartialEq + Debug,
    {
        assert_rows("trigger states", expected, self.rows(|open| [open.trigger_state.clone()]));
        self
    }

    /// Asserts that no window is open, and so that no contents, trigger state or timer is left.
    #[track_caller]
    pub fn assert_no_windows(&mut self) -> &mut Self {
        let open = self.rows(|open| [open.timers]);
        assert_lines("open windows", open.is_empty(), &[(); 0], &open);
        self
    }

    /// Collects what `pick` returns for each open window, in window order.
    #[track_caller]
    fn rows<I: IntoIterator>(
        &mut self,
        pick: impl Fn(WindowView<'_, O>) -> I,
    ) -> Vec<(O::Key, O::Window, I::Item)> {
        let mut rows = Vec::new();
        let visited = self.operator.visit_windows(|open| {
            let (key, window) = (open.key, open.window);
            rows.extend(pick(open).into_iter().map(|it| (key.clone(), window.clone(), it)));
        });
        visited.expect("the operator failed");
        rows.sort_by(|a, b| a.1.cmp(&b.1));
        rows
    }
}

#[track_caller]
fn assert_rows<Q: Debug, K: PartialEq<Q> + Debug, W: PartialEq + Debug, V: PartialEq + Debug>(
    what: &str,
    expected: impl IntoIterator<Item = (Q, W, V)>,
    actual: impl IntoIterator<Item = (K, W, V)>,
) {
    let (mut expected, mut actual) = (Vec::from_iter(expected), Vec::from_iter(actual));
    expected.sort_by_cached_key(|row| format!("{:?}", row.0));
    actual.sort_by_cached_key(|row| format!("{:?}", row.0));
    let equal = expected.len() == actual.len()
        && actual.iter().zip(&expected).all(|(a, b)| a.0 == b.0 && a.1 == b.1 && a.2 == b.2);
    assert_lines(what, equal, &expected, &actual);
}

#[track_caller]
fn assert_lines(what: &str, equal: bool, expected: &[impl Debug], actual: &[impl Debug]) {
    assert!(equal, "the {what} differ (- expected, + actual):\n{}", diff(expected, actual));
}
