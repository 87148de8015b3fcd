//! `transom inspect` on a folder of checkpoints.

use std::path::Path;

use indicatif::HumanBytes;
use jiff::tz::TimeZone;
use transom::Timestamp;
use transom::checkpoint::{Checkpoint, SnapshotHeader};
use transom_io::TimeWriter;
use transom_timely::RunError;

use super::Last;
use super::position::{End, InputAccount, Place};
use crate::Error;
use crate::summary;

/// What the latest checkpoint holds. The job may be running.
pub(crate) fn facts(folder: &Path, zone: &TimeZone) -> Result<Vec<(&'static str, String)>, Error> {
    let Some(checkpoint) = Checkpoint::latest_in(folder)? else {
        return Err(Error::unreadable(
            folder.display(),
            "this is a folder, and holds no checkpoint",
        ));
    };
    let about =
        format!("checkpoint {}, format version {}", checkpoint.number(), checkpoint.version());
    let mut facts = vec![("folder", folder.display().to_string()), ("latest", about)];
    let last = Last::read(checkpoint)?;
    let Last { checkpoint, position, account, totals } = &last;

    let settings = account.job.0.iter().map(|(name, setting)| format!("{name}: {setting}"));
    list(&mut facts, "job", settings);
    if position.is_finished() {
        facts.push(("state", "the job has finished".to_owned()));
    } else {
        let (mut windows, mut bytes) = (0, 0);
        for (name, size) in checkpoint.parts() {
            let header = SnapshotHeader::read(checkpoint.open(name)?).map_err(RunError::from)?;
            (windows, bytes) = (windows + header.progress.counters.open_windows, bytes + size);
        }
        let (workers, bytes) = (checkpoint.parts().count(), HumanBytes(bytes));
        facts
            .push(("state", format!("open windows: {windows}; size: {bytes}; workers: {workers}")));
        let watermark = match position.watermark() {
            Timestamp::MIN => "it has not moved".to_owned(),
            time => TimeWriter::new(zone).format(time),
        };
        facts.push(("watermark", watermark));
    }
    let input =
        |(partition, InputAccount { name, lines, place }): (_, &InputAccount)| match (place, lines)
        {
            _ if position.has_ended(partition) => format!("{name}: read to its end"),
            (Place::Offset(next), _) => format!("{name}: goes on at offset {next}"),
            (_, Some(lines)) => format!("{name}: read up to line {lines}"),
            (_, None) => format!("{name}: not begun"),
        };
    list(&mut facts, "inputs", account.inputs.iter().enumerate().map(input));
    let output = |(name, end)| match end {
        End::Unopened => None,
        End::File(mark) => Some(format!("{name}: {} bytes of a file", mark.offset)),
        End::Stream => Some(format!("{name}: not a file, so rows may be repeated")),
    };
    let outputs = ["results", "bad rows", "late rows"].into_iter().zip(last.ends());
    list(&mut facts, "outputs", outputs.filter_map(output));
    facts.push(("rows", summary::line(&account.tally, totals)));
    Ok(facts)
}

fn list(
    facts: &mut Vec<(&'static str, String)>,
    mut name: &'static str,
    lines: impl Iterator<Item = String>,
) {
    facts.extend(lines.map(|line| (std::mem::take(&mut name), line)));
}
