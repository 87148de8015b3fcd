//! Rolling windows: the model keeps every element for ever, and copies it into each of its windows.

use transom_core::{Timestamp, Window};
use transom_operator::SinkFor;

use super::kinds::WindowEndingAt;
use super::{Fate, Model, Modelled};

/// A time that is further from 1970 counts as this bound.
const MAX_TIME: Timestamp = 1 << 60;

impl<J: Modelled> Model<J> {
    pub(super) fn place_rolling(
        &mut self,
        window_ending_at: WindowEndingAt<J>,
        element: &J::Element,
        timestamp: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Fate {
        let (key, time) = (self.key(element), self.time_of(timestamp).clamp(-MAX_TIME, MAX_TIME));
        let own = window_ending_at(&self.job.assigner, time);
        if !self.add(element, timestamp, own, Vec::new(), out) {
            return Fate::Late;
        }
        let history = self.history.entry(key.clone()).or_default();
        history.push((time, element.clone()));
        for ((_, window), pane) in self.panes.iter_mut().filter(|(id, _)| id.0 == key) {
            let reach = window.min_timestamp()..=window.max_timestamp();
            pane.elements = Default::default();
            for (time, element) in history.iter().filter(|(time, _)| reach.contains(time)) {
                pane.elements.push(element.clone(), *time);
            }
        }
        Fate::Taken
    }
}
