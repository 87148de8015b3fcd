//! `transom inspect` on a folder of checkpoints.

use std::path::Path;

use indicatif::HumanBytes;
use jiff::tz::TimeZone;
use transom_io::{Location, TimeWriter};
use transom_query::{CheckpointInfo, InputProgress, OutputProgress};

use crate::error::Error;
use crate::report::summary;

/// Lines of the report: a heading, which is empty if the line continues a list, and a text.
pub(crate) type Facts = Vec<(&'static str, String)>;

/// Whether `folder` has files with rows, and no trace of a checkpoint.
pub(crate) fn has_only_rows(folder: &Location) -> bool {
    let is_part = |file: &Location| {
        let name = file.path().strip_prefix(folder.path()).map(Path::to_string_lossy);
        name.is_ok_and(|name| name.starts_with("checkpoint-"))
    };
    // The error of a folder that cannot be listed is reported when it is listed for its rows.
    folder.files().map_or(true, |files| {
        !files.iter().any(is_part) && files.iter().any(|file| file.size() > Some(0))
    })
}

/// What the latest checkpoint holds. The job may be running.
pub(crate) fn facts(folder: &Path, zone: &TimeZone) -> Result<Facts, Error> {
    let Some(info) = CheckpointInfo::latest_in(folder)? else {
        let reason = "this is a folder, and holds no checkpoint and no rows";
        return Err(Error::BadInput(format!("{}: {reason}", folder.display())));
    };
    let about = format!("checkpoint {}, format version {}", info.number, info.version);
    let mut facts = vec![("folder", folder.display().to_string()), ("latest", about)];
    list(&mut facts, "job", info.settings.iter().map(|(name, value)| format!("{name}: {value}")));
    if info.is_finished {
        facts.push(("state", "the job has finished".to_owned()));
    } else {
        let (windows, workers) = (info.open_windows, info.file_sizes.len());
        let bytes = HumanBytes(info.file_sizes.iter().flatten().sum());
        facts
            .push(("state", format!("open windows: {windows}; size: {bytes}; workers: {workers}")));
        let files = info.file_sizes.iter().map(Vec::len).sum::<usize>();
        if files > workers {
            let own = HumanBytes(info.file_sizes.iter().filter_map(|sizes| sizes.last()).sum());
            facts.push(("", format!("in {files} files, of which this checkpoint wrote {own}")));
        }
        let watermark = info.watermark.map(|time| TimeWriter::new(zone).format(time));
        facts.push(("watermark", watermark.unwrap_or("it has not moved".to_owned())));
    }
    let input = |(name, progress): &(String, InputProgress)| match progress {
        InputProgress::NotBegun => format!("{name}: not begun"),
        InputProgress::Line(line) => format!("{name}: read up to line {line}"),
        InputProgress::Offset(next) => format!("{name}: goes on at offset {next}"),
        InputProgress::Ended => format!("{name}: read to its end"),
    };
    list(&mut facts, "inputs", info.inputs.iter().map(input));
    let outputs = info.outputs.iter().enumerate().flat_map(|(process, outputs)| {
        let of = if process == 0 { String::new() } else { format!(" of process {process}") };
        let named = ["results", "bad rows", "late rows"].into_iter().zip(outputs);
        named.filter_map(move |(name, progress)| match progress {
            OutputProgress::NotBegun => None,
            OutputProgress::File(bytes) => Some(format!("{name}{of}: {bytes} bytes of a file")),
            OutputProgress::Topic(held) => {
                Some(format!("{name}{of}: a topic, exactly once; {held} may await publication"))
            }
            OutputProgress::Stream => {
                Some(format!("{name}{of}: not a file, so rows may be repeated"))
            }
        })
    });
    list(&mut facts, "outputs", outputs);
    facts.push(("rows", summary::line(&info.counts)));
    Ok(facts)
}

fn list(facts: &mut Facts, mut heading: &'static str, lines: impl Iterator<Item = String>) {
    facts.extend(lines.map(|line| (std::mem::take(&mut heading), line)));
}
