use transom_core::Timestamp;

use super::{Item, OwnedOutput, Runner};
use crate::watermark::Disorder;

/// Adds [`windowed`](Self::windowed) to every iterator.
pub trait WindowedIterExt: Iterator + Sized {
    /// Runs `operator` over the elements, with the watermark that `disorder` makes of their
    /// timestamps, and finishes it when they end. The clock stands still until then.
    ///
    /// ```
    /// use transom_operator::Windows;
    /// use transom_operator::adapter::{Emitted, WindowedIterExt};
    /// use transom_operator::watermark::Disorder;
    ///
    /// let sums = Windows::tumbling(10).reduce(|a: i64, b: &i64| a + b).build()?;
    /// let mut seen = Vec::new();
    /// for emitted in [1, 12, 8, 25, 3].into_iter().windowed(sums, |&n| n, Disorder::strict(5, 0)?) {
    ///     seen.push(match emitted? {
    ///         Emitted::Firing(firing) => format!("{}: {}", firing.window, firing.value),
    ///         Emitted::Late(n, _) => format!("{n} is late"),
    ///     });
    /// }
    /// assert_eq!(seen, ["[0, 10): 9", "3 is late", "[10, 20): 12", "[20, 30): 25"]);
    /// # Ok::<(), transom_operator::Error>(())
    /// ```
    fn windowed<O, F>(
        self,
        operator: O,
        timestamp_of: F,
        disorder: Disorder,
    ) -> WindowedIter<Self, O, F>
    where
        O: OwnedOutput<Element = Self::Item>,
        F: FnMut(&Self::Item) -> Timestamp,
    {
        WindowedIter { input: self, runner: Runner::new(operator, timestamp_of, disorder) }
    }
}

impl<I: Iterator> WindowedIterExt for I {}

/// The iterator that [`windowed`](WindowedIterExt::windowed) returns. It reads only as many
/// elements as it needs for its next item.
#[must_use = "iterators are lazy"]
pub struct WindowedIter<I, O: OwnedOutput, F> {
    input: I,
    runner: Runner<O, F>,
}

impl<I, O: OwnedOutput, F> WindowedIter<I, O, F> {
    /// The operator and the watermark's state, for taking a snapshot. It is `None` while items are
    /// waiting to be yielded, because a snapshot would not include them.
    pub fn parts_mut(&mut self) -> Option<(&mut O, Disorder)> {
        let Runner { operator, disorder, queue, .. } = &mut self.runner;
        queue.items.is_empty().then_some((operator, *disorder))
    }

    /// The operator, for its counters.
    pub fn operator(&self) -> &O {
        &self.runner.operator
    }
}

impl<I, O, F> Iterator for WindowedIter<I, O, F>
where
    I: Iterator,
    O: OwnedOutput<Element = I::Item>,
    F: FnMut(&I::Item) -> Timestamp,
{
    type Item = Item<O>;

    fn next(&mut self) -> Option<Item<O>> {
        while self.runner.queue.items.is_empty() && !self.runner.has_ended {
            self.runner.feed(self.input.next());
        }
        self.runner.queue.items.pop_front()
    }
}
