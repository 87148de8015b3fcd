//! The rule that an element is late as a whole or not at all.
//!
//! The operator forgets a key's closed sessions after a while. The model never does, so comparing
//! the two shows that forgetting changes no verdict.

use transom_assigner::WindowAssigner;
use transom_core::{Timestamp, Window};
use transom_operator::{Operator, SinkFor};

use super::kinds::ModelKind;
use super::{Fate, Id, Model, Modelled};

impl<J: Modelled> Model<J> {
    /// [`place`](Self::place), under `all_or_nothing` if the job has it.
    pub(super) fn place_all_or_nothing(
        &mut self,
        element: &J::Element,
        timestamp: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Fate {
        if self.job.assigner.required_window(timestamp).is_some_and(|it| self.has_closed(&it)) {
            return Fate::Late;
        }
        // A session that the element touches from behind has its last moment 1 ms before it.
        let may_touch_closed = self.is_too_late(timestamp.saturating_sub(1));
        let Some(memory) = J::Kind::MEMORY.filter(|_| may_touch_closed) else {
            return self.place(element, timestamp, out);
        };

        let (key, memory) = (self.key(element), memory(&self.job.assigner));
        let start = self.open_windows(&key).next().map_or(Timestamp::MAX, Window::min_timestamp);
        let horizon = self.watermark().saturating_sub(self.job.lateness);
        let too_far_back = start.min(horizon).saturating_sub(memory.span);
        let closed = self.closed_until.get(&key).copied().unwrap_or(Timestamp::MIN);
        let limit = closed.max(too_far_back).max(memory.assumed_end);
        if timestamp < start && timestamp <= limit {
            return Fate::Late;
        }
        if self.place_out_of_order(element, timestamp, out) != Fate::Taken {
            return Fate::Late;
        }
        // The limit is measured from punctual elements, so it stays when this one moves the start.
        self.closed_until.insert(key, limit);
        Fate::Taken
    }

    /// [`place`](Self::place), but a bounded session also takes an element behind the watermark.
    fn place_out_of_order(
        &mut self,
        element: &J::Element,
        timestamp: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Fate {
        let Some(ordered) = J::Kind::ORDERED.filter(|_| self.is_past(timestamp)) else {
            return self.place(element, timestamp, out);
        };
        let Some(open) = self.open_windows(&self.key(element)).last().cloned() else {
            return self.join_newest(&ordered, element, timestamp, out);
        };
        let joined = (ordered.join_out_of_order)(&self.job.assigner, &open, element, timestamp);
        let added = joined.is_some_and(|it| self.add(element, timestamp, it, vec![open], out));
        if added { Fate::Taken } else { Fate::Late }
    }

    pub(super) fn remember_closed(&mut self, (key, window): &Id<J>) {
        if J::Kind::MEMORY.is_some() {
            let end = window.max_timestamp().saturating_add(1);
            let until = self.closed_until.entry(key.clone()).or_insert(end);
            *until = end.max(*until);
        }
    }
}
