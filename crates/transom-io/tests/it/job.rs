//! Reads an input as a job does, and gives its rows as text.

use std::fs;
use std::path::Path;

use jiff::tz::TimeZone;
use tempfile::TempDir;
use transom_io::{
    Chunk, Error, Format, Input, Location, ReadOptions, Reader, Selection, TimeWriter, Total,
    key_parts,
};

#[derive(Clone, Default)]
pub(crate) struct Job {
    pub(crate) options: ReadOptions,
    pub(crate) selection: Selection,
}

fn names(list: &str) -> Vec<String> {
    list.split_whitespace().map(str::to_owned).collect()
}

/// A folder with a file of this `name`, and that file.
pub(crate) fn file(name: &str, content: impl AsRef<[u8]>) -> (TempDir, Location) {
    let folder = TempDir::new().unwrap();
    let location = write(folder.path(), name, content);
    (folder, location)
}

pub(crate) fn write(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> Location {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    Location::Path(path)
}

impl Job {
    /// A job that reads the columns in the list `keys`.
    pub(crate) fn of(keys: &str) -> Self {
        Self { selection: Selection { keys: names(keys), ..Default::default() }, ..Self::default() }
    }

    pub(crate) fn time(mut self, columns: &str) -> Self {
        let mut columns = names(columns).into_iter();
        (self.selection.time, self.selection.time_of_day) = (columns.next(), columns.next());
        self
    }

    pub(crate) fn numbers(mut self, columns: &str) -> Self {
        self.selection.numbers = names(columns);
        self
    }

    pub(crate) fn format(mut self, format: Format) -> Self {
        self.options.format = Some(format);
        self
    }

    pub(crate) fn year(mut self, year: i16) -> Self {
        self.options.year = Some(year);
        self
    }

    pub(crate) fn open(&self, location: &Location) -> Result<Input, Error> {
        Input::open(location, &self.options, &self.selection, &Default::default())
    }

    /// Each row as its time, keys and numbers with `|` between them, or why it is bad. Times are in
    /// UTC, without `2025-03-26T` and `.000Z`.
    pub(crate) fn rows_of(&self, chunk: Chunk) -> Vec<String> {
        let (batch, metadata) = chunk.decode().unwrap();
        let mut times = TimeWriter::new(&TimeZone::UTC);
        let row = |row| {
            if let Some(bad) = metadata.bad_rows.iter().find(|bad| bad.row == row) {
                return bad.reason.clone();
            }
            let time = times.format(batch.times()[row]);
            let mut cells = vec![time.replace("2025-03-26T", "").replace(".000Z", "")];
            let keys = key_parts(batch.key(row), self.selection.keys.len());
            cells.extend(keys.map(|key| String::from_utf8(key.into()).unwrap()));
            let numbers = (0..self.selection.numbers.len()).map(|column| batch.number(column, row));
            cells.extend(
                numbers.map(|it| it.map(|it| Total::from(it).to_string()).unwrap_or_default()),
            );
            cells.join("|")
        };
        (0..batch.times().len()).map(row).collect()
    }

    pub(crate) fn rest_of(&self, mut reader: Reader) -> Result<Vec<String>, Error> {
        let mut rows = Vec::new();
        while let Some(chunk) = reader.next_chunk()? {
            rows.extend(self.rows_of(chunk));
        }
        Ok(rows)
    }

    pub(crate) fn read(&self, location: &Location) -> Result<Vec<String>, Error> {
        self.rest_of(self.open(location)?.into_reader()?)
    }

    /// The rows of a file with this `content`, whose name says nothing.
    #[track_caller]
    pub(crate) fn rows(&self, content: impl AsRef<[u8]>) -> Vec<String> {
        self.read(&file("in", content).1).unwrap()
    }

    /// Checks that such a file is refused with `phrase`, and returns the error.
    #[track_caller]
    pub(crate) fn refuses(&self, content: impl AsRef<[u8]>, phrase: &str) -> Error {
        let error = self.read(&file("in", content).1).unwrap_err();
        assert!(error.to_string().contains(phrase), "{error}");
        error
    }

    /// Checks that a file of several chunks has the `expected` rows, also for a reader that resumes
    /// after any chunk, and also if chunks are split.
    #[track_caller]
    pub(crate) fn resumes_anywhere(mut self, content: &str, expected: &[String]) {
        self.options.keep_positions = true;
        let (_folder, location) = file("in", content);
        let open = || self.open(&location).unwrap().into_reader().unwrap();
        let (mut reader, mut rows, mut chunks) = (open(), Vec::new(), 0);
        while let Some(mut chunk) = reader.next_chunk().unwrap() {
            let (batch, metadata) = chunk.clone().decode().unwrap();
            let front = chunk.split_to(batch.times().len() / 2);
            rows.extend(front.into_iter().chain([chunk]).flat_map(|it| self.rows_of(it)));
            let mut resumed = open();
            assert!(resumed.skip_to(metadata.end.unwrap()).unwrap());
            assert!(self.rest_of(resumed).unwrap() == expected[rows.len()..], "chunk {chunks}");
            chunks += 1;
        }
        assert!(rows == expected && chunks > 2);
    }
}
