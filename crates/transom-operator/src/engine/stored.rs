//! Serializing a row, and registering a row that has been restored.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use transom_state::{StateRow, Wake};
use transom_trigger::MetricGroup;

use super::layout::Layout;
use super::plan::{OpenWindowsOf, Plan, Shared};
use super::row::KeyRow;
use super::rules::{Rules, earliest, sooner};
use super::slices::Slices;

impl<P: Plan> Serialize for KeyRow<P>
where
    OpenWindowsOf<P>: Serialize,
    Shared<P>: Serialize,
{
    fn serialize<To: Serializer>(&self, to: To) -> Result<To::Ok, To::Error> {
        (&self.windows, &self.shared).serialize(to)
    }
}

impl<'de, P: Plan> Deserialize<'de> for KeyRow<P>
where
    OpenWindowsOf<P>: Deserialize<'de>,
    Shared<P>: Deserialize<'de>,
{
    fn deserialize<From: Deserializer<'de>>(from: From) -> Result<Self, From::Error> {
        Deserialize::deserialize(from).map(|(windows, shared)| Self { windows, shared })
    }
}

impl<P: Plan> Rules<P> {
    /// Adds a restored row's windows and timers to the counters, and returns when the row is due.
    pub(crate) fn restore_row(&mut self, assigner: &P::Assigner, row: &mut KeyRow<P>) -> Wake {
        // Format version 1 stored the panes of global windows that hold nothing.
        let unused = row.windows.panes.iter().filter(|(window, pane)| self.is_unused(window, pane));
        for window in Vec::from_iter(unused.map(|(window, _)| window.clone())) {
            row.windows.panes.delete(&window);
        }
        let (mut wake, mut timers) = (Wake::default(), 0);
        row.windows.panes.for_each(|window, pane| {
            wake = sooner(wake, self.deadlines(window, pane));
            self.hold(window, pane);
            timers += pane.trigger.timers.len() as u64;
        });
        if !row.shared.is_empty() {
            // Nothing in the layout's state is overdue. The key is woken at the next advance, and
            // the layout then returns its real deadline.
            wake[self.domain] = earliest(wake[self.domain], Some(self.env.now(self.domain)));
        }
        self.env.restore(timers, &MetricGroup::default());
        self.counters.open_windows += row.windows.panes.len() as u64;
        self.sliced_windows += P::Layout::count_shared(assigner, &row.windows, &row.shared);
        self.expire(&mut row.windows, None, wake)
    }
}

impl<S: Serialize> Serialize for Slices<S> {
    fn serialize<To: Serializer>(&self, to: To) -> Result<To::Ok, To::Error> {
        (Vec::from_iter(self.range(i64::MIN..=i64::MAX)), self.next_window).serialize(to)
    }
}

impl<'de, S: Deserialize<'de>> Deserialize<'de> for Slices<S> {
    fn deserialize<From: Deserializer<'de>>(from: From) -> Result<Self, From::Error> {
        Deserialize::deserialize(from)
            .map(|(by_number, next_window)| Self::new(by_number, next_window))
    }
}
