//! Process 0's running account of where each row of the input went.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use transom_io::InputMetadata;
use transom_timely::driver::{ChunkInfo, LateRow};

use crate::account::{Account, Counts, Fields, InputAccount};
use crate::error::Error;
use crate::explain::Tracer;
use crate::monitor::{Gauges, Monitor, Notice};
use crate::pipeline::{Metadata, Report, union};

/// A stream warns of a JSON field that so many rows have lacked.
const ROWS_BEFORE_WARNING: u64 = 1000;
/// So long after its first row, a stream has started even if an input or a JSON field is still to come.
const START_PATIENCE: Duration = Duration::from_secs(3);
/// A stream that drops a late row after so long without any says so again.
const LATE_NOTICE_PAUSE: Duration = Duration::from_secs(60);

pub(crate) struct Ledger {
    pub(crate) account: Account,
    /// The counts of the runs before this one.
    earlier: Counts,
    rules: Rules,
    monitor: Arc<dyn Monitor>,
    gauges: Arc<Gauges>,
    tracer: Option<Arc<Tracer>>,
    /// When this run recorded its first row.
    first_row_at: Option<Instant>,
    last_drop_at: Option<Instant>,
    has_warned_of_quotes: bool,
    /// For each column with a currency sign: that sign, and the first input that had it in this run.
    currencies: HashMap<String, (String, String)>,
}

/// What the ledger needs to know of its run.
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub(crate) is_stream: bool,
    pub(crate) keeps_bad_rows: bool,
    pub(crate) keeps_late_rows: bool,
    /// How far an input's watermark is behind its newest row.
    pub(crate) lag: i64,
}

impl Ledger {
    pub(crate) fn new(
        account: Account,
        rules: Rules,
        monitor: Arc<dyn Monitor>,
        gauges: Arc<Gauges>,
        tracer: Option<Arc<Tracer>>,
    ) -> Self {
        let (earlier, first_row_at, last_drop_at) = (account.counts, None, None);
        Self {
            account,
            earlier,
            rules,
            monitor,
            gauges,
            tracer,
            first_row_at,
            last_drop_at,
            has_warned_of_quotes: false,
            currencies: HashMap::new(),
        }
    }

    /// Accounts for a chunk. A bad row is an error, unless the job keeps such rows.
    pub(crate) fn record(
        &mut self,
        chunk: ChunkInfo,
        Metadata { chunk: metadata, filtered, times, key_rows, .. }: &Metadata,
    ) -> Result<(), Error> {
        self.check_currencies(&metadata.origin)?;
        times.inspect(|&times| self.account.times = union(self.account.times, times));
        let (origin, Account { inputs, counts, fields, .. }) =
            (&metadata.origin, &mut self.account);
        let input = &mut inputs[chunk.partition];
        input.offset.pass(metadata);
        self.gauges.set_input(chunk.partition, input);
        let lines_before = input.lines.unwrap_or_else(|| {
            counts.title_lines += origin.title_lines as u64;
            origin.header_lines
        });
        let first = metadata.first_line.unwrap_or(lines_before + 1);
        input.lines = Some(first + metadata.line_count - 1);
        let place =
            |position| format!("{}: {} {}", origin.file, origin.line_unit, first + position);

        if let Some(row) = metadata.bad_rows.first().filter(|_| !self.rules.keeps_bad_rows) {
            return Err(Error::BadRow { place: place(row.position), row: row.clone() });
        }
        if let Some(&position) = metadata.suspect_quotes.first()
            && !std::mem::replace(&mut self.has_warned_of_quotes, true)
        {
            self.monitor.notice(&Notice::RowsInQuotes(place(position)));
        }
        self.tracer.iter().for_each(|tracer| tracer.record(key_rows, metadata, first));
        self.monitor.chunk(chunk.rows, &metadata.bad_rows);
        let read_before = counts.read;
        counts.read += chunk.rows as u64;
        counts.bad += metadata.bad_rows.len() as u64;
        counts.filtered += filtered;
        counts.repeated_times += metadata.repeated_times;
        counts.skipped_times += metadata.skipped_times;
        counts.tombstones += metadata.tombstones;
        if chunk.rows > 0 {
            self.first_row_at.get_or_insert_with(Instant::now);
            let fields = fields.get_or_insert_with(|| Fields {
                file: origin.file.clone(),
                columns: origin.columns.clone(),
                selected: origin.selected.iter().map(|name| (name.clone(), false)).collect(),
            });
            fields
                .selected
                .iter_mut()
                .zip(&metadata.seen)
                .for_each(|((_, seen), now)| *seen |= now);
        }
        if self.rules.is_stream
            && (read_before + 1..=counts.read).contains(&ROWS_BEFORE_WARNING)
            && let Some(error) = self.missing_field()
        {
            self.monitor.notice(&Notice::MissingField(error));
        }
        Ok(())
    }

    /// Refuses an input whose amounts are in another currency than those of an earlier one.
    fn check_currencies(&mut self, origin: &InputMetadata) -> Result<(), Error> {
        for (column, sign) in &origin.currencies {
            let entry = self.currencies.entry(column.clone());
            let (first, file) = entry.or_insert_with(|| (sign.clone(), origin.file.clone()));
            if first != sign {
                let reason =
                    format!("column {column:?} is in {sign}, and in {file} it is in {first}");
                return Err(Error::unreadable(&origin.file, &reason));
            }
        }
        Ok(())
    }

    /// Accounts for a partition that a topic has gained.
    pub(crate) fn add_partition(&mut self, new: InputAccount) {
        self.monitor.notice(&Notice::NewPartition(new.name.clone()));
        self.gauges.set_input(self.account.inputs.len(), &new);
        self.account.inputs.push(new);
    }

    /// Accounts for a late row of `partition` that was so far `behind` its watermark.
    pub(crate) fn late(&mut self, partition: usize, LateRow { row, behind }: LateRow) {
        let (counts, behind_newest) =
            (&mut self.account.counts, behind.saturating_add(self.rules.lag));
        self.tracer.iter().for_each(|tracer| tracer.late(row, behind_newest));
        self.monitor.late(row);
        counts.late += 1;
        counts.most_behind = counts.most_behind.max(behind_newest);
        if self.rules.keeps_late_rows {
            return;
        }
        counts.dropped += 1;
        if self.rules.is_stream
            && self
                .last_drop_at
                .replace(Instant::now())
                .is_none_or(|at| at.elapsed() > LATE_NOTICE_PAUSE)
        {
            let input = self.account.inputs[partition].name.clone();
            self.monitor.notice(&Notice::DroppingLateRows { input, behind: behind_newest });
        }
    }

    /// The counts, with what only the workers know taken from their `reports`, and from that of the `stage`.
    pub(crate) fn counts(&self, reports: &[Report], stage: &Report) -> Counts {
        let sum = |count: fn(&Report) -> u64| reports.iter().chain([stage]).map(count).sum::<u64>();
        if reports.is_empty() {
            return self.account.counts;
        }
        Counts {
            between_windows: sum(|report| report.between_windows),
            written: self.earlier.written + sum(|report| report.written),
            guarded_cells: self.earlier.guarded_cells + sum(|report| report.guarded_cells),
            ..self.account.counts
        }
    }

    /// Whether no mistake in the query can still be waiting to show: every input has given rows,
    /// and every selected column has been seen.
    pub(crate) fn has_started(&self) -> bool {
        self.first_row_at.is_some_and(|since| {
            let have_begun = self.account.inputs.iter().all(|input| input.lines.is_some());
            (have_begun && self.missing_field().is_none()) || since.elapsed() >= START_PATIENCE
        })
    }

    /// A selected JSON field that no row has had.
    pub(crate) fn missing_field(&self) -> Option<transom_io::Error> {
        let fields = self.account.fields.as_ref().filter(|fields| !fields.columns.is_empty())?;
        let is_listed = |name| fields.columns.iter().any(|it| it.eq_ignore_ascii_case(name));
        let (column, _) = fields.selected.iter().find(|(name, seen)| !seen && !is_listed(name))?;
        Some(transom_io::Error::UnknownColumn {
            file: fields.file.clone(),
            column: column.clone(),
            columns: fields.columns.clone(),
        })
    }
}
