//! Looks at the start of the inputs for what a query's meaning depends on, and for no more.

use std::collections::BTreeMap;

use transom_io::{DecimalMark, Format, Location, Number, OutputFormat, Schema, same_name};

use super::{InputKind, SourceContext, batches, kafka};
use crate::aggregate::ShortForm;
use crate::catalog::{Catalog, is_plain_name};
use crate::error::Error;
use crate::options::Input;
use crate::reading::Reading;
use crate::spec::{Emit, QuerySpec};

/// The pipes that have been opened, by their index among the inputs. They cannot be opened again.
pub(crate) type Opened = BTreeMap<usize, transom_io::Input>;

/// The columns of an input, and its time column with an example of its values.
pub(crate) type Sample = (Vec<String>, (String, String));

pub(crate) struct Survey<'a> {
    pub(crate) spec: &'a QuerySpec,
    pub(crate) inputs: &'a [Input],
    pub(crate) kinds: &'a [InputKind],
    pub(crate) output: OutputFormat,
    /// Its selection only helps to find a header.
    pub(crate) context: SourceContext<'a>,
    pub(crate) opened: Opened,
}

impl Survey<'_> {
    /// The names that are likely to be columns of a query's input.
    pub(crate) fn likely_columns(spec: &QuerySpec) -> Vec<String> {
        let columns = spec.aggregates.iter().filter_map(|it| ShortForm::parse(it)?.column);
        spec.keys.iter().map(String::as_str).chain(columns).map(str::to_owned).collect()
    }

    pub(crate) fn catalog(&mut self) -> Result<Catalog, Error> {
        let spec = self.spec;
        let calls: Option<Vec<_>> = spec.aggregates.iter().map(|it| ShortForm::parse(it)).collect();
        let is_plain = calls.is_some()
            && Self::likely_columns(spec).iter().all(|name| is_plain_name(name))
            && (&spec.filter, &spec.having) == (&None, &None)
            && spec.top.is_none()
            && spec.firings.emit() != Emit::Rows;
        let extremes = calls.iter().flatten().filter(|it| it.function.is_extreme());
        let compared = Vec::from_iter(extremes.filter_map(|it| it.column));
        let is_text_output = matches!(self.output, OutputFormat::Csv | OutputFormat::Tsv);
        let mut catalog = Catalog { schemas: vec![Schema::Text], ..Catalog::default() };
        if is_plain && compared.is_empty() && is_text_output {
            return Ok(catalog);
        }

        // Only its first bytes show what a pipe holds. A stream must start while a pipe is silent,
        // unless that is its only input and the query cannot do without.
        let needs_columns = !is_plain || compared.iter().any(|name| self.may_be_time(name));
        let may_wait = spec.max_delay.is_none()
            || ((needs_columns || self.output.is_typed()) && self.inputs.len() == 1)
            || self.context.reading.format.as_ref().is_some_and(Format::is_typed);
        catalog.schemas = self.schemas(may_wait)?;
        for index in (0..self.inputs.len()).filter(|_| !is_plain || !compared.is_empty()) {
            self.find_columns(index, needs_columns, &mut catalog)?;
            if !catalog.columns.is_empty() {
                return Ok(catalog);
            }
        }
        // The column that a format fixes is called `time`, and one that is picked is never a number.
        let guess = ["time", "timestamp"].into_iter().find(|it| compared.contains(it));
        catalog.written_time = guess
            .filter(|_| spec.reading.time.is_none() && self.has_time_column())
            .map(str::to_owned);
        Ok(catalog)
    }

    fn has_time_column(&self) -> bool {
        !self.spec.processing_time && !self.context.kafka.record_time
    }

    fn may_be_time(&self, name: &str) -> bool {
        let time = self.spec.reading.time.as_ref();
        self.has_time_column()
            && time.map_or_else(|| transom_io::is_name_of_time(name), |it| same_name(it, name))
    }

    fn open(&self, location: &Location) -> Result<transom_io::Input, transom_io::Error> {
        let SourceContext { reading, selection, bytes_read, .. } = &self.context;
        transom_io::Input::open(location, reading, selection, bytes_read)
    }

    /// The schemas of the inputs. A pipe counts as text unless this `may_wait` for its first bytes.
    fn schemas(&mut self, mut may_wait: bool) -> Result<Vec<Schema>, Error> {
        let mut schemas = Vec::new();
        for (index, (input, kind)) in self.inputs.iter().zip(self.kinds).enumerate() {
            let schema = match (input, kind) {
                (Input::Batches(reader), _) => Schema::from(&*reader.schema()),
                (Input::Location(it @ Location::Path(_)), InputKind::File) => {
                    Schema::of_file(it, &self.context.reading)?
                }
                (Input::Location(it), kind)
                    if *kind == InputKind::File || (*kind == InputKind::Pipe && may_wait) =>
                {
                    let input = self.open(it)?;
                    self.opened.entry(index).or_insert(input).schema()
                }
                _ => Schema::Text,
            };
            // A pipe of text is left unread, and its writer may not start the next pipe before then.
            may_wait &= schema != Schema::Text;
            if schemas.last() != Some(&schema) {
                schemas.push(schema);
            }
        }
        Ok(schemas)
    }

    /// Fills in the columns of the input `index`, if they can be had. A topic is read only if they
    /// are `needed`.
    fn find_columns(&self, index: usize, needed: bool, catalog: &mut Catalog) -> Result<(), Error> {
        let time = match (&self.inputs[index], self.kinds[index]) {
            _ if let Some(input) = self.opened.get(&index) => self.describe(input, catalog)?,
            (Input::Location(it), InputKind::File) => self.describe(&self.open(it)?, catalog)?,
            // A followed file may not be there yet, or may end within its header.
            (Input::Location(it), InputKind::Followed) => match self.open(it) {
                Ok(input) if input.examples()?.iter().any(|it| !it.is_empty()) => {
                    self.describe(&input, catalog)?
                }
                _ => None,
            },
            (Input::Location(it), InputKind::Topic { .. }) if needed => {
                let Some((columns, time)) = kafka::sample(it.path(), &self.context)? else {
                    return Ok(());
                };
                (catalog.columns, catalog.is_json) = (columns, true);
                Some(time)
            }
            (Input::Batches(reader), _) => {
                let schemas = std::mem::take(&mut catalog.schemas);
                *catalog =
                    Catalog { schemas, ..batches::catalog(&reader.schema(), &self.spec.reading) };
                return Ok(());
            }
            _ => None,
        };
        let is_written = |(_, example): &(String, String)| {
            self.has_time_column()
                && Number::parse(example.as_bytes(), DecimalMark::Unknown).is_err()
        };
        catalog.written_time = time.filter(is_written).map(|(name, _)| name);
        Ok(())
    }

    /// Fills in the columns of `input`, and returns its time column with an example of its values.
    fn describe(
        &self,
        input: &transom_io::Input,
        catalog: &mut Catalog,
    ) -> Result<Option<(String, String)>, Error> {
        catalog.columns = input.columns().to_vec();
        catalog.is_json = input.is_json();
        catalog.is_complete = !input.has_open_columns() && !catalog.columns.is_empty();
        let Reading { time, time_of_day, .. } = &self.spec.reading;
        let named = time.clone().map(|time| (time, time_of_day.clone()));
        let (time, time_of_day) = named.or_else(|| input.pick_time().ok()).unzip();
        catalog.has_time_of_day = time_of_day.iter().flatten().count() > 0;
        let time = time_of_day.flatten().or(time);
        let mut examples = catalog.columns.iter().cloned().zip(input.examples()?);
        Ok(examples.find(|(name, _)| time.as_ref().is_some_and(|time| same_name(time, name))))
    }
}
