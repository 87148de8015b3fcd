//! Bounded sessions: elements wait for the watermark, and join their sessions in time order.

use transom_core::{TimeDomain, Timestamp};
use transom_operator::SinkFor;

use super::kinds::{ModelKind, Ordered};
use super::{Fate, Model, Modelled};

impl<J: Modelled> Model<J> {
    pub(super) fn place_in_order(
        &mut self,
        ordered: &Ordered<J>,
        element: &J::Element,
        timestamp: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Fate {
        if self.domain() == TimeDomain::Processing {
            self.join_newest(ordered, element, timestamp, out)
        } else if self.is_past(timestamp) {
            Fate::Late
        } else {
            self.waiting.push((timestamp, element.clone()));
            Fate::Taken
        }
    }

    /// When the next waiting element is due. That is 1 ms before its timestamp, so that it can
    /// still join a session that it only touches.
    pub(super) fn next_waiting(&self) -> Option<Timestamp> {
        self.waiting.iter().map(|(timestamp, _)| timestamp - 1).min()
    }

    /// Applies the elements that are due at `time`. The trigger sees them arrive on time.
    pub(super) fn apply_waiting(&mut self, time: Timestamp, out: &mut impl SinkFor<Self>) {
        let Some(ordered) = J::Kind::ORDERED else { return };
        let due =
            Vec::from_iter(self.waiting.extract_if(.., |(timestamp, _)| *timestamp - 1 <= time));
        let watermark = self.env.replace_watermark(time.min(Timestamp::MAX - 2));
        for (timestamp, element) in due {
            self.join_newest(&ordered, &element, timestamp, out);
        }
        self.env.replace_watermark(watermark);
    }

    /// Adds an element to the newest session of its key, or else opens a session for it.
    pub(super) fn join_newest(
        &mut self,
        ordered: &Ordered<J>,
        element: &J::Element,
        timestamp: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Fate {
        let (key, time) = (self.key(element), self.time_of(timestamp));
        let joined = self.open_windows(&key).last().and_then(|newest| {
            let joined = match self.panes[&(key.clone(), newest.clone())].sealed_at {
                Some(sealed_at) => (sealed_at == time).then(|| newest.clone()),
                None => (ordered.join)(&self.job.assigner, newest, element, time),
            };
            Some((joined?, vec![newest.clone()]))
        });
        let own = || Some((self.windows_of(element, timestamp).pop()?, Vec::new()));
        let Some((window, sources)) = joined.or_else(own) else { return Fate::BetweenWindows };
        if !self.add(element, timestamp, window.clone(), sources, out) {
            return Fate::Late;
        }
        if (ordered.seals)(&self.job.assigner, element) {
            self.panes.entry((key, window)).and_modify(|pane| pane.sealed_at = Some(time));
        }
        Fate::Taken
    }
}
