//! An external merge sort of values by key and window. Equal ones stay in the order in which they came.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use transom_core::TimeWindow;

/// How many bytes are sorted in memory, and written as one run.
const RUN_BYTES: usize = if cfg!(test) { 400 } else { 2 << 20 };
/// How many runs are merged at once.
const FAN_IN: usize = if cfg!(test) { 3 } else { 128 };

#[derive(Debug, Default)]
pub(super) struct Spill {
    /// The keys of the `entries`, back to back.
    keys: Vec<u8>,
    entries: Vec<(Range<usize>, TimeWindow, Option<f64>)>,
    /// The sorted runs on disk. A small plot stays in memory and has none.
    runs: Option<Runs>,
    failure: Option<io::Error>,
}

impl Spill {
    /// Adds a value, which must not be NaN. Any I/O error is reported when the values are read.
    pub(super) fn push(&mut self, key: &[u8], window: TimeWindow, value: Option<f64>) {
        if self.failure.is_some() {
            return;
        }
        self.entries.push((self.keys.len()..self.keys.len() + key.len(), window, value));
        self.keys.extend_from_slice(key);
        if self.keys.len() + size_of_val(&self.entries[..]) >= RUN_BYTES {
            self.failure = self.write_run().err();
        }
    }

    fn sort(&mut self) {
        let keys = &self.keys;
        self.entries.sort_by_key(|(key, window, _)| (&keys[key.clone()], *window));
    }

    fn write_run(&mut self) -> io::Result<()> {
        self.sort();
        let runs = self.runs.take().map_or_else(Runs::new, Ok)?;
        let runs = self.runs.insert(runs);
        for (key, window, value) in self.entries.drain(..) {
            runs.write(&self.keys[key], window, value)?;
        }
        self.keys.clear();
        runs.end_run()
    }

    pub(super) fn for_each_sorted(
        mut self,
        mut take: impl FnMut(&[u8], TimeWindow, Option<f64>),
    ) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        if self.runs.is_some() {
            self.write_run()?;
        }
        let Some(mut runs) = self.runs.take() else {
            self.sort();
            for (key, window, value) in self.entries {
                take(&self.keys[key], window, value);
            }
            return Ok(());
        };
        drop(self);
        while runs.ranges.len() > FAN_IN {
            let mut longer = Runs::new()?;
            for group in runs.ranges.chunks(FAN_IN) {
                merge(runs.file.get_ref(), group, |key, window, value| {
                    longer.write(key, window, value)
                })?;
                longer.end_run()?;
            }
            runs = longer;
        }
        merge(runs.file.get_ref(), &runs.ranges, |key, window, value| {
            take(key, window, value);
            Ok(())
        })
    }
}

/// Sorted runs in one temporary file.
///
/// A record is four fields of eight bytes, and the key. The fields are the window's start and end,
/// the value, which is NaN for none, and the length of the key.
#[derive(Debug)]
struct Runs {
    file: BufWriter<File>,
    ranges: Vec<Range<u64>>,
}

impl Runs {
    fn new() -> io::Result<Self> {
        Ok(Self {
            file: BufWriter::with_capacity(64 << 10, tempfile::tempfile()?),
            ranges: Vec::new(),
        })
    }

    fn write(&mut self, key: &[u8], window: TimeWindow, value: Option<f64>) -> io::Result<()> {
        let fields = [
            window.start.to_le_bytes(),
            window.end.to_le_bytes(),
            value.unwrap_or(f64::NAN).to_le_bytes(),
            (key.len() as u64).to_le_bytes(),
        ];
        self.file.write_all(fields.as_flattened())?;
        self.file.write_all(key)
    }

    fn end_run(&mut self) -> io::Result<()> {
        self.file.flush()?;
        let start = self.ranges.last().map_or(0, |run| run.end);
        self.ranges.push(start..self.file.stream_position()?);
        Ok(())
    }
}

/// Reads a range of a file that other readers use too.
struct Section<'a> {
    file: &'a File,
    range: Range<u64>,
}

impl Read for Section<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.seek(SeekFrom::Start(self.range.start))?;
        let length = self.file.take(self.range.end - self.range.start).read(buffer)?;
        self.range.start += length as u64;
        Ok(length)
    }
}

/// The next record of a run. Its fields are in the order in which it is sorted.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    key: Vec<u8>,
    window: TimeWindow,
    run: usize,
    value: [u8; 8],
}

impl Head {
    /// Reads the next record of a run, reusing the buffer `key`. Returns `None` at the end of the
    /// run.
    fn read(reader: &mut impl BufRead, run: usize, mut key: Vec<u8>) -> io::Result<Option<Self>> {
        if reader.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut fields = [[0; 8]; 4];
        reader.read_exact(fields.as_flattened_mut())?;
        let [start, end, value, length] = fields;
        key.resize(u64::from_le_bytes(length) as usize, 0);
        reader.read_exact(&mut key)?;
        let window = TimeWindow::new(i64::from_le_bytes(start), i64::from_le_bytes(end));
        Ok(Some(Self { key, window, run, value }))
    }
}

fn merge(
    file: &File,
    runs: &[Range<u64>],
    mut take: impl FnMut(&[u8], TimeWindow, Option<f64>) -> io::Result<()>,
) -> io::Result<()> {
    let reader = |range: &Range<u64>| {
        BufReader::with_capacity(16 << 10, Section { file, range: range.clone() })
    };
    let (mut readers, mut heads) = (Vec::from_iter(runs.iter().map(reader)), BinaryHeap::new());
    for (run, reader) in readers.iter_mut().enumerate() {
        heads.extend(Head::read(reader, run, Vec::new())?.map(Reverse));
    }
    while let Some(Reverse(Head { key, window, run, value })) = heads.pop() {
        take(&key, window, Some(f64::from_le_bytes(value)).filter(|value| !value.is_nan()))?;
        heads.extend(Head::read(&mut readers[run], run, key)?.map(Reverse));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_runs_gives_a_stable_sort_in_bounded_memory() {
        for count in [0, 1, 7, 8, 30, 1000] {
            let record = |i: i64| {
                let key = "k".repeat((i * 7 % 5) as usize).into_bytes();
                (key, TimeWindow::new(i * 11 % 7, 9), (i % 3 > 0).then_some(i as f64))
            };
            let (mut records, mut spill) =
                (Vec::from_iter((0..count).map(record)), Spill::default());
            for (key, window, value) in &records {
                spill.push(key, *window, *value);
                assert!(size_of_val(&spill.entries[..]) < RUN_BYTES);
            }
            let mut sorted = Vec::new();
            spill
                .for_each_sorted(|key, window, value| sorted.push((key.to_vec(), window, value)))
                .unwrap();
            records.sort_by_key(|(key, window, _)| (key.clone(), *window));
            assert_eq!(sorted, records);
        }
    }
}
