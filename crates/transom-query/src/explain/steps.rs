//! Which rows are in each of a key's windows, and what each did to it.

use transom::aggregate::Count;
use transom::observer::Event;
use transom::prelude::*;

use super::{Effect, ExplainedRow, Explanation, Fate};
use crate::error::Error;
use crate::spec::WindowSpec;

/// Fills in the steps of the windows, which the query has fired for the rows.
pub(super) fn find(explanation: &mut Explanation, spec: WindowSpec) -> Result<(), Error> {
    let Explanation { rows, windows, .. } = explanation;
    let mut taken = Vec::from_iter((0..rows.len()).filter(|&i| rows[i].fate == Fate::Windowed));
    if let WindowSpec::Count(size) = spec {
        let shares = taken.chunks(usize::try_from(size).unwrap_or(usize::MAX));
        windows.iter_mut().zip(shares).for_each(|(it, own)| it.steps = plain_steps(own, true));
        return Ok(());
    }
    taken.sort_by_key(|&i| rows[i].time);
    windows.sort_by_key(|window| (window.bounds.end, window.bounds.start));
    // A rolling window holds its end, and not its start.
    let shift = i64::from(matches!(spec, WindowSpec::Rolling(_)));
    let (mut next, mut between) = (0, Vec::new());
    for window in windows {
        let [first, end] = [window.bounds.start, window.bounds.end]
            .map(|bound| taken.partition_point(|&i| rows[i].time < bound.saturating_add(shift)));
        between.extend_from_slice(&taken[next..first.max(next)]);
        window.shared_rows = next.saturating_sub(first);
        let mut own = taken[first.max(next)..end].to_vec();
        next = end;
        // Sessions with a maximum length take their rows in time order, and all others as they come.
        if !matches!(spec, WindowSpec::Session { max_length: Some(_), .. }) {
            own.sort_unstable();
        }
        window.steps = match spec {
            WindowSpec::Session { gap, .. } => session_steps(&own, rows, gap)?,
            _ => plain_steps(&own, window.shared_rows == 0),
        };
    }
    between.iter().chain(&taken[next..]).for_each(|&i| rows[i].fate = Fate::BetweenWindows);
    Ok(())
}

fn plain_steps(own: &[usize], is_new: bool) -> Vec<(usize, Effect)> {
    let effect = |i| if is_new && i == 0 { Effect::Opens } else { Effect::Joins };
    own.iter().enumerate().map(|(i, &row)| (row, effect(i))).collect()
}

/// Replays the rows of one session under an observer. The query's own operator has none, because
/// that would double the code of every kind of job.
fn session_steps(
    own: &[usize],
    rows: &[ExplainedRow],
    gap: i64,
) -> Result<Vec<(usize, Effect)>, Error> {
    let effect = std::cell::Cell::new(None);
    let observer = |(): &(), window: &TimeWindow, event: Event<'_, TimeWindow>| {
        effect.set(match event {
            Event::Merged([old]) if window.end > old.end => {
                Some(Effect::Extends(window.end - old.end))
            }
            Event::Merged([old]) if window.start < old.start => Some(Effect::ExtendsBack),
            Event::Merged(parts @ [_, _, ..]) => Some(Effect::Merges(parts.to_vec())),
            Event::Opened(_) => effect.take().or(Some(Effect::Opens)),
            _ => return,
        });
    };
    let job = Windows::session(gap).key_by(|(): &()| ()).aggregate(Count).observe(observer);
    let (mut operator, mut out) = (job.build()?, Collected::default());
    let step = |&row: &usize| {
        operator.push((), rows[row].time, &mut out)?;
        Ok((row, effect.take().unwrap_or(Effect::Joins)))
    };
    own.iter().map(step).collect()
}
