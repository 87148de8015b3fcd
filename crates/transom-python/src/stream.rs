//! A job that takes tables as they come.

use arrow_array::{RecordBatch, RecordBatchReader};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use transom_query::{Error, Feed, QuerySpec};

use crate::error::{DataError, exception};
use crate::input;
use crate::job::{Job, Source};
use crate::keywords::{Keywords, Value};
use crate::output::Output;
use crate::run::SIGNAL_POLL;

#[pyclass(module = "transom._native")]
pub(crate) struct Stream {
    /// It is `None` only while it is dropped.
    feed: Option<Feed>,
    spec: QuerySpec,
    expects_bad_rows: bool,
}

#[pymethods]
impl Stream {
    #[new]
    fn new<'py>(
        kind: Bound<'py, PyAny>,
        size: Bound<'py, PyAny>,
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<Self> {
        let (py, mut keywords) = (keywords.py(), Keywords::new(keywords)?);
        let bytes = |it: Value| it.object.extract::<Vec<u8>>().map_err(|_| it.wrong_type("bytes"));
        let state = keywords.take("state", bytes)?;
        let kind = Value { keyword: "kind", object: kind }.text()?;
        let Job { query, options, .. } = Job::new(&kind, size, keywords, Source::Stream)?;
        let spec = query.spec().clone();
        let feed = py.detach(|| {
            let feed = Feed::new(query, options.run.workers, options.run.backend)?;
            state.iter().try_fold(feed, |feed, state| feed.restore(state))
        });
        let feed = Some(feed.map_err(|error| exception(error, &spec))?);
        Ok(Self { feed, spec, expects_bad_rows: options.keeps_bad_rows })
    }

    fn push(&mut self, data: &Bound<'_, PyAny>) -> PyResult<Output> {
        let (py, mut reader) = (data.py(), input::table(data)?);
        // An empty table may have no batch, and its columns still count.
        let mut batches = vec![RecordBatch::new_empty(reader.schema())];
        while let Some(batch) = py.detach(|| reader.next()) {
            batches.push(batch.map_err(|error| DataError::new_err(error.to_string()))?);
            py.check_signals()?;
        }
        self.call(py, move |feed| feed.push(&batches))?;
        self.poll(py)
    }

    /// After Ctrl-C, the feed goes on with the rows that it has, and keeps what they fire.
    fn poll(&mut self, py: Python<'_>) -> PyResult<Output> {
        self.wait(py)?;
        let mut gathered = self.call(py, Feed::take)?;
        if let Some(first) = gathered.reasons.first().filter(|_| !self.expects_bad_rows) {
            let count = gathered.reasons.len();
            gathered.notices.push(format!(
                "bad rows were set aside: {count}. The first {first}; bad_rows=True expects such rows"
            ));
        }
        Ok(gathered.into())
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<Output> {
        self.call(py, Feed::close)?;
        self.poll(py)
    }

    fn save<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        self.wait(py)?;
        Ok(PyBytes::new(py, &self.call(py, Feed::save)?))
    }
}

impl Stream {
    /// Makes a `call` to the feed without the GIL.
    fn call<T: Send>(
        &mut self,
        py: Python<'_>,
        call: impl FnOnce(&mut Feed) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        let feed = self.feed.as_mut().expect("the stream has not been dropped");
        py.detach(|| call(feed)).map_err(|error| exception(error, &self.spec))
    }

    fn wait(&mut self, py: Python<'_>) -> PyResult<()> {
        while !self.call(py, |feed| Ok(feed.wait(SIGNAL_POLL)))? {
            py.check_signals()?;
        }
        // A signal that is handled only after the call would cost the caller its results.
        py.check_signals()
    }
}

impl Drop for Stream {
    /// The feed waits for its threads, which may need the GIL to release a table's memory.
    fn drop(&mut self) {
        let feed = self.feed.take();
        Python::try_attach(|py| py.detach(|| drop(feed)));
    }
}
