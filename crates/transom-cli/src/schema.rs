//! The columns of the output. Their types follow from the job and the types of the inputs, and
//! never from the values.

use transom_io::{Column, ColumnType, Format, OutputFormat, Schema, Selection};

use crate::Error;
use crate::aggregate::{Function, Spec};
use crate::args::{Emit, JobArgs};
use crate::live::Resume;

/// The columns between the keys and the aggregates.
pub(crate) const BOUNDS: [&str; 2] = ["window_start", "window_end"];

/// The schemas of `inputs`. They all count as text where their types would change no result.
pub(crate) fn of_inputs<'a>(
    inputs: impl ExactSizeIterator<Item = &'a mut Box<dyn Resume>>,
    args: &JobArgs,
    selection: &Selection,
) -> Result<Vec<Schema>, Error> {
    let output = args.writing.format()?;
    if matches!(output, OutputFormat::Csv | OutputFormat::Tsv) && selection.compared.is_empty() {
        return Ok(vec![Schema::Text]);
    }
    // Only its first bytes show what a pipe holds. A stream must start while a pipe is silent,
    // unless that is its only input and its output comes at the end.
    let is_stream = args.streaming.max_delay.is_some() || args.live.processing_time;
    let mut may_wait = !is_stream
        || (output.is_typed() && inputs.len() == 1)
        || args.read_options().format.as_ref().is_some_and(Format::is_typed);
    let mut schemas = Vec::new();
    for input in inputs {
        let schema = input.schema(may_wait)?;
        // A pipe of text is left unread, and its writer may not start the next pipe before then.
        may_wait &= schema != Schema::Text;
        if schemas.last() != Some(&schema) {
            schemas.push(schema);
        }
    }
    Ok(schemas)
}

/// The columns of the output, in the order in which a [`Renderer`](crate::render::Renderer) fills
/// them: the keys, the bounds of the window, the aggregates, and the label that `emit` adds.
pub(crate) fn output_columns(
    keys: &[String],
    aggregates: &[Spec],
    emit: Emit,
    inputs: &[Schema],
) -> Result<Vec<Column>, Error> {
    let key = |name: &String| Column::new(name, Source::new(name, inputs).key_type());
    let mut columns: Vec<_> = keys.iter().map(key).collect();
    columns.extend(BOUNDS.map(|name| Column::new(name, ColumnType::INSTANT)));
    for Spec { name, call } in aggregates {
        columns.push(match call {
            None => Column::new(name, ColumnType::INT64),
            Some((function, column)) => Source::new(column, inputs).aggregate(name, *function)?,
        });
    }
    match emit {
        Emit::Final => {}
        Emit::Updates => columns.push(Column::new("timing", ColumnType::Text)),
        Emit::Changelog => columns.push(Column::new("op", ColumnType::Text)),
    }
    for (i, Column { name, .. }) in columns.iter().enumerate() {
        if columns[..i].iter().any(|earlier| earlier.name == *name) {
            return Error::usage(format!(
                "two columns of the output would be called {name:?}; an aggregate can be named, as in -a n=count"
            ));
        }
    }
    Ok(columns)
}

/// A column of the inputs, with the type that it has in each.
struct Source<'a> {
    name: &'a str,
    types: Vec<ColumnType>,
}

impl<'a> Source<'a> {
    fn new(name: &'a str, inputs: &[Schema]) -> Self {
        Self { name, types: inputs.iter().map(|schema| schema.type_of(name)).collect() }
    }

    fn common_type(&self) -> ColumnType {
        self.types.iter().copied().fold(ColumnType::Null, ColumnType::common)
    }

    fn any(&self, test: impl Fn(ColumnType) -> bool) -> bool {
        self.types.iter().copied().any(test)
    }

    /// Keys are compared as text, so the integer `7` and the float `7.0` are two keys. As floats,
    /// they could not be told apart in the output.
    fn key_type(&self) -> ColumnType {
        let is_mixed = self.any(ColumnType::is_exact) && self.any(ColumnType::is_float);
        if is_mixed { ColumnType::Text } else { self.common_type() }
    }

    fn aggregate(&self, name: &str, function: Function) -> Result<Column, Error> {
        let column_type = match function {
            Function::Count | Function::Distinct | Function::ApproxDistinct => ColumnType::INT64,
            Function::Avg | Function::Stddev | Function::Quantile(_) => ColumnType::Float64,
            Function::First | Function::Last => self.common_type(),
            Function::Sum => self.common_type().sum(),
            Function::Min | Function::Max => self.extreme_type()?,
        };
        // A float has been rounded already, so a whole one is no exact count.
        let exact_integers = self.any(|it| !it.is_float() && it != ColumnType::Null);
        Ok(Column { exact_integers, ..Column::new(name, column_type) })
    }

    /// The type of a minimum or a maximum. Text is compared as numbers.
    fn extreme_type(&self) -> Result<ColumnType, Error> {
        match self.common_type() {
            ColumnType::Text if self.any(ColumnType::is_temporal) => Err(Error::BadInput(format!(
                "the inputs have different kinds of values in column {:?}, which min and max cannot compare",
                self.name
            ))),
            ColumnType::Text | ColumnType::Binary | ColumnType::Uuid => Ok(ColumnType::Float64),
            common => Ok(common),
        }
    }
}
