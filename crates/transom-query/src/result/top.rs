//! The keys with the largest scores in each window.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};
use transom::Timestamp;
use transom::prelude::{TimeWindow, Timing};
use transom_io::{Cell, Number};
use transom_timely::RunError;
use transom_timely::driver::Results;

use super::{Fired, Head, ResultEncoder, WriteRow, append};
use crate::error::Error;

/// The best comes first: the largest score, and then the least key. A null score comes last.
type Rank = (Reverse<Option<Number>>, Vec<u8>);
type Cells = Vec<Cell<'static>>;
/// The end and the start of a window.
type Bounds = (Timestamp, Timestamp);

/// What a worker sends to the sink.
#[derive(Serialize, Deserialize)]
struct Candidate {
    bounds: Bounds,
    rank: Rank,
    change: Change,
}

#[derive(Serialize, Deserialize)]
enum Change {
    Add(Cells),
    Retract,
    /// A retraction whose key gets a new result at once, so that no other key need take its place.
    Replace,
}

impl Candidate {
    fn new(Fired { head, key, cells }: Fired<'_>) -> Self {
        let change = if head.is_retraction { Change::Retract } else { Change::Add(cells.to_vec()) };
        Self {
            bounds: (head.window.end, head.window.start),
            rank: (Reverse(head.score), key.to_vec()),
            change,
        }
    }
}

/// The results of one window.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ranking {
    top: BTreeMap<Rank, Cells>,
    /// The others, of which one moves up when a result leaves the top. Only a changelog keeps them.
    rest: BTreeMap<Rank, Cells>,
}

impl Ranking {
    /// Adds a final result, and keeps the best `keys`.
    fn offer(&mut self, rank: Rank, cells: Cells, keys: usize) {
        self.top.insert(rank, cells);
        if self.top.len() > keys {
            self.top.pop_last();
        }
    }
}

pub(super) type Rankings = BTreeMap<Bounds, Ranking>;

/// A worker's part. Of final results, it sends only the top of its own keys.
pub(super) struct Shortlist {
    keys: usize,
    is_changelog: bool,
    windows: Rankings,
    /// The last retraction, until it is known whether a new result replaces it.
    retraction: Option<Candidate>,
}

impl Shortlist {
    pub(super) fn new(keys: NonZeroUsize, is_changelog: bool) -> Self {
        Self { keys: keys.get(), is_changelog, windows: Rankings::new(), retraction: None }
    }

    pub(super) fn offer(&mut self, fired: Fired<'_>, out: &mut Results) {
        if self.is_changelog {
            return self.forward(Candidate::new(fired), out);
        }
        let Fired { head: Head { window, score, .. }, key, cells } = fired;
        let ranking = self.windows.entry((window.end, window.start)).or_default();
        let worst = ranking.top.last_key_value().filter(|_| ranking.top.len() == self.keys);
        if worst.is_none_or(|((worst, its_key), _)| (Reverse(score), key) < (*worst, its_key)) {
            ranking.offer((Reverse(score), key.to_vec()), cells.to_vec(), self.keys);
        }
    }

    fn forward(&mut self, next: Candidate, out: &mut Results) {
        if let Some(mut retraction) = self.retraction.take() {
            if (retraction.bounds, &retraction.rank.1) == (next.bounds, &next.rank.1) {
                retraction.change = Change::Replace;
            }
            self.send(&retraction, out);
        }
        match next.change {
            Change::Add(_) => self.send(&next, out),
            _ => self.retraction = Some(next),
        }
    }

    pub(super) fn flush(&mut self, out: &mut Results) {
        self.retraction.take().inspect(|retraction| self.send(retraction, out));
        while let Some((bounds, ranking)) = self.windows.pop_first() {
            for (rank, cells) in ranking.top {
                self.send(&Candidate { bounds, rank, change: Change::Add(cells) }, out);
            }
        }
    }

    fn send(&self, candidate: &Candidate, out: &mut Results) {
        let order = if self.is_changelog { 0 } else { candidate.bounds.0 };
        out.push(order, &candidate.rank.1, (), |out| append(candidate, out));
    }
}

/// The sink's part. It writes the final results of a window best first.
pub(crate) struct Top {
    keys: usize,
    /// For a changelog: how long after its end a window can still change.
    lateness: Option<i64>,
    windows: Rankings,
    pub(super) encoder: ResultEncoder,
}

impl Top {
    pub(super) fn new(
        keys: NonZeroUsize,
        lateness: Option<i64>,
        encoder: ResultEncoder,
        windows: Rankings,
    ) -> Self {
        Self { keys: keys.get(), lateness, windows, encoder }
    }

    pub(super) fn state(&self) -> &Rankings {
        &self.windows
    }

    pub(super) fn take(&mut self, message: &[u8], write: WriteRow<'_>) -> Result<(), Error> {
        let Candidate { bounds, rank, change } =
            postcard::from_bytes(message).map_err(|_| RunError::Encoding)?;
        // Final results come in the order of their windows' ends.
        if self.lateness.is_none() && self.windows.keys().next().is_some_and(|it| it.0 != bounds.0)
        {
            self.flush(Timestamp::MAX, write)?;
        }
        let ranking = self.windows.entry(bounds).or_default();
        let mut writer = Writer { encoder: &mut self.encoder, bounds, write };
        match change {
            Change::Add(cells) if self.lateness.is_none() => ranking.offer(rank, cells, self.keys),
            Change::Add(cells) => drop(ranking.rest.insert(rank, cells)),
            Change::Retract | Change::Replace => {
                ranking.rest.remove(&rank);
                ranking
                    .top
                    .remove(&rank)
                    .map_or(Ok(()), |cells| writer.row(&rank, &cells, true))?;
                if matches!(change, Change::Replace) {
                    return Ok(());
                }
            }
        }
        // One result has changed, so at most one moves up.
        let Ranking { top, rest } = ranking;
        let Some(best) = rest.first_entry() else { return Ok(()) };
        let is_full = top.len() == self.keys;
        if is_full && top.last_key_value().is_some_and(|(worst, _)| worst < best.key()) {
            return Ok(());
        }
        let (rank, cells) = best.remove_entry();
        if is_full && let Some((rank, cells)) = top.pop_last() {
            writer.row(&rank, &cells, true)?;
            rest.insert(rank, cells);
        }
        writer.row(&rank, &cells, false)?;
        top.insert(rank, cells);
        Ok(())
    }

    /// Writes the windows of final results, and forgets those of a changelog that have closed. All
    /// final results of a window fire at one moment, so none is still to come.
    pub(super) fn flush(&mut self, watermark: Timestamp, write: WriteRow<'_>) -> Result<(), Error> {
        let is_done =
            |end: Timestamp| self.lateness.is_none_or(|it| end.saturating_add(it) < watermark);
        while let Some(first) = self.windows.first_entry().filter(|it| is_done(it.key().0)) {
            let (bounds, ranking) = first.remove_entry();
            let mut writer = Writer { encoder: &mut self.encoder, bounds, write };
            let mut rows = ranking.top.iter().filter(|_| self.lateness.is_none());
            rows.try_for_each(|(rank, cells)| writer.row(rank, cells, false))?;
        }
        Ok(())
    }
}

/// Writes rows of one window.
struct Writer<'a> {
    encoder: &'a mut ResultEncoder,
    bounds: Bounds,
    write: WriteRow<'a>,
}

impl Writer<'_> {
    fn row(&mut self, (_, key): &Rank, cells: &Cells, is_retraction: bool) -> Result<(), Error> {
        let head =
            Head::new(TimeWindow::new(self.bounds.1, self.bounds.0), Timing::OnTime, is_retraction);
        let (fired, mut row) = (Fired { head, key, cells }, Vec::new());
        self.encoder.record(fired);
        self.encoder.write(fired, &mut row);
        (self.write)(&row)
    }
}
