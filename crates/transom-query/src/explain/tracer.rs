//! Collects the rows and the results of one key while a query runs.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use transom::Timestamp;
use transom_io::{Batch, Chunk, ChunkMetadata, Encoder, InputMetadata, OutputFormat, key_parts};

use super::{ExplainedRow, ExplainedWindow, Explanation, Fate};
use crate::binding::BoundQuery;
use crate::error::{Error, Invalid};
use crate::result::Fired;
use crate::spec::QuerySpec;

/// The workers and the sink of a run share it.
#[derive(Debug)]
pub(crate) struct Tracer {
    /// The parts of the key, as the caller gave them.
    given: Vec<String>,
    pub(crate) skips_bad_rows: bool,
    bound: OnceLock<Bound>,
    found: Mutex<Found>,
}

/// What follows from the columns of the inputs.
#[derive(Debug)]
struct Bound {
    key: Vec<(String, String)>,
    /// The encoder of the aggregates.
    encoder: Encoder,
}

#[derive(Debug, Default)]
struct Found {
    explanation: Explanation,
    /// Where the rows of the latest chunk are in their batch. They are the last of the explanation.
    latest_rows: Vec<usize>,
}

/// A row of the key, on its way from the worker that decoded it to the sink.
pub(crate) struct KeyRow {
    row: usize,
    /// Counted from the start of its chunk.
    position: u64,
    time: Timestamp,
    is_filtered: bool,
}

impl Tracer {
    pub(crate) fn new(key: &[String], skips_bad_rows: bool) -> Self {
        Self {
            given: key.to_vec(),
            skips_bad_rows,
            bound: OnceLock::new(),
            found: Mutex::default(),
        }
    }

    /// Matches the given key with the query's. This comes before any other call.
    pub(crate) fn bind(&self, query: &BoundQuery, spec: &QuerySpec) -> Result<(), Invalid> {
        let names = query.key_names.clone();
        let values = match &self.given[..] {
            [joined] if names.len() > 1 => joined.split(',').map(str::to_owned).collect(),
            values => values.to_vec(),
        };
        if values.len() != names.len() {
            return Err(Invalid::KeyToExplain(names));
        }
        let aggregates = query.columns[query.first_aggregate..][..spec.aggregates.len()].to_vec();
        let encoder = Encoder::new(OutputFormat::Table, aggregates, &spec.reading.zone(), true);
        self.bound.get_or_init(|| Bound { key: names.into_iter().zip(values).collect(), encoder });
        Ok(())
    }

    fn bound(&self) -> &Bound {
        self.bound.get().expect("a query is bound before it reads")
    }

    /// Decodes `chunk` with the rows of other keys filtered out, and lists those of the key.
    pub(crate) fn decode(
        &self,
        chunk: Chunk,
    ) -> Result<(Batch, ChunkMetadata, Vec<KeyRow>), Error> {
        let (key, (mut batch, metadata)) = (&self.bound().key, chunk.clone().decode()?);
        let has_key = |&row: &usize| {
            key_parts(batch.key(row), key.len())
                .zip(key)
                .all(|(part, it)| *part == *it.1.as_bytes())
        };
        let count = batch.times().len();
        let rows = Vec::from_iter((0..count).filter(has_key));
        let by_query = std::mem::replace(&mut batch.filtered, vec![true; count]);
        let key_row = |(&row, position): (&usize, u64)| {
            batch.filtered[row] = by_query.get(row) == Some(&true);
            KeyRow { row, position, time: batch.times()[row], is_filtered: batch.filtered[row] }
        };
        let key_rows = rows.iter().zip(chunk.positions_of(&rows)).map(key_row).collect();
        Ok((batch, metadata, key_rows))
    }

    /// Takes the key's `rows` of the next chunk, which starts at the position `first`.
    pub(crate) fn record(&self, rows: &[KeyRow], chunk: &ChunkMetadata, first: u64) {
        let InputMetadata { file, line_unit, .. } = &*chunk.origin;
        let (mut found, input) = (self.found.lock(), Arc::<str>::from(file.as_str()));
        found.latest_rows = rows.iter().map(|it| it.row).collect();
        found.explanation.rows.extend(rows.iter().map(|it| ExplainedRow {
            input: Arc::clone(&input),
            unit: line_unit.clone(),
            position: first + it.position,
            time: it.time,
            fate: match chunk.bad_rows.binary_search_by_key(&it.row, |bad| bad.row) {
                Ok(bad) => Fate::Bad(chunk.bad_rows[bad].reason.clone()),
                Err(_) if it.is_filtered => Fate::Filtered,
                Err(_) => Fate::Windowed,
            },
        }));
    }

    /// Takes note that a `row` of the latest chunk is late.
    pub(crate) fn late(&self, row: usize, behind: i64) {
        let Found { explanation: Explanation { rows, .. }, latest_rows } = &mut *self.found.lock();
        if let Ok(index) = latest_rows.binary_search(&row) {
            let first = rows.len() - latest_rows.len();
            rows[first + index].fate = Fate::Late { behind };
        }
    }

    /// Takes a result, or takes one back.
    #[cold]
    pub(crate) fn fire(&self, Fired { head, cells, .. }: Fired<'_>) {
        let (windows, encoder) =
            (&mut self.found.lock().explanation.windows, &self.bound().encoder);
        if head.is_retraction {
            windows.iter().rposition(|it| it.bounds == head.window).map(|it| windows.remove(it));
            return;
        }
        let names = encoder.columns().iter().map(|column| column.name.clone());
        windows.push(ExplainedWindow {
            bounds: head.window,
            values: names.zip(encoder.clone().texts(cells)).collect(),
            is_kept: head.is_kept,
            shared_rows: 0,
            steps: Vec::new(),
        });
    }

    /// All that it has found.
    pub(crate) fn finish(&self) -> Explanation {
        let explanation = std::mem::take(&mut self.found.lock().explanation);
        Explanation { key: self.bound().key.clone(), ..explanation }
    }
}
