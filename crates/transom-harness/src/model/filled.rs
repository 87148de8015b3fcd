//! Filled windows: the model lists every window that is to be filled in.

use transom_core::{Timestamp, Window};
use transom_operator::Operator;

use super::kinds::ModelKind;
use super::{Fate, Id, Model, Modelled};

impl<J: Modelled> Model<J> {
    /// Notes the windows that are to be filled in because of an element of `key` at `time`.
    pub(super) fn plan_filling(&mut self, key: J::Key, time: Timestamp, fate: Fate) {
        let Some(filled) = J::Kind::FILLED else { return };
        let now = self.now(self.domain());
        let bound = (filled.bound)(&self.job.assigner);
        let (first, last) = match (bound, fate) {
            (_, Fate::Late) | (None, Fate::BetweenWindows) => return,
            (Some(bound), _) => (time, time.saturating_add(bound - 1)),
            (None, _) => self.extend_activity(&key, time),
        };

        let mut after = first;
        while after < Timestamp::MAX {
            let mut windows = (filled.next_windows)(&self.job.assigner, after);
            windows.retain(|window| window.min_timestamp() <= last);
            let Some(window) = windows.first() else { return };
            after = window.max_timestamp().saturating_add(1);
            for window in windows {
                if window.max_timestamp() > now {
                    self.to_fill.insert((key.clone(), window));
                } else if bound.is_some() && !self.has_closed(&window) {
                    self.fill_in((key.clone(), window));
                }
            }
        }
    }

    /// Returns the times of the key's first and last element, including one at `time`. A key is
    /// forgotten once all of its windows have ended.
    fn extend_activity(&mut self, key: &J::Key, time: Timestamp) -> (Timestamp, Timestamp) {
        let is_remembered = self.to_fill.iter().any(|id| id.0 == *key);
        let before = self.active.remove(key).filter(|_| is_remembered).unwrap_or(time..=time);
        let (first, last) = (time.min(*before.start()), time.max(*before.end()));
        self.active.insert(key.clone(), first..=last);
        (first, last)
    }

    /// When the next window that is to be filled in ends.
    pub(super) fn next_filling(&self) -> Option<Timestamp> {
        self.to_fill.iter().map(|(_, window)| window.max_timestamp()).min()
    }

    pub(super) fn fill_ended(&mut self, time: Timestamp) {
        let ended = self.to_fill.extract_if(.., |(_, window)| window.max_timestamp() <= time);
        Vec::from_iter(ended).into_iter().for_each(|id| self.fill_in(id));
    }

    /// Opens a window without elements, with a timer at its end, unless it is open already.
    fn fill_in(&mut self, id: Id<J>) {
        if self.panes.contains_key(&id) {
            return;
        }
        let (domain, window) = (self.domain(), id.1.clone());
        let pane = self.panes.entry(id).or_default();
        (pane.filled_in, pane.trigger.pending) = (true, true);
        pane.trigger.context(&window, &mut self.env).register_timer(domain, window.max_timestamp());
    }
}
