//! The columns of the output. Their types follow from the job and the types of the inputs, and
//! never from the values.

use transom_io::{Column, ColumnType, Schema};

use crate::aggregate::{AggregateSpec, Function};
use crate::error::{Error, Invalid};
use crate::spec::{Emit, QuerySpec};

/// The columns between the keys and the aggregates.
pub(crate) const BOUNDS: [&str; 2] = ["window_start", "window_end"];

/// The columns of the output for `inputs` of these schemas: the keys, the bounds of the window,
/// the aggregates, and the label of a firing that is not final.
pub(crate) fn output_columns(spec: &QuerySpec, inputs: &[Schema]) -> Result<Vec<Column>, Error> {
    let key = |name: &String| Column::new(name, InputColumn::new(name, inputs).key_type());
    let mut columns: Vec<_> = spec.keys.iter().map(key).collect();
    columns.extend(BOUNDS.map(|name| Column::new(name, ColumnType::INSTANT)));
    for AggregateSpec { name, call } in &spec.aggregates {
        columns.push(match call {
            None => Column::new(name, ColumnType::INT64),
            Some((function, column)) => {
                InputColumn::new(column, inputs).aggregate(name, *function)?
            }
        });
    }
    match spec.firings.emit() {
        Emit::Final => {}
        Emit::Updates => columns.push(Column::new("timing", ColumnType::Text)),
        Emit::Changelog => columns.push(Column::new("op", ColumnType::Text)),
    }
    for (i, Column { name, .. }) in columns.iter().enumerate() {
        if columns[..i].iter().any(|earlier| earlier.name == *name) {
            return Err(Invalid::DuplicateColumn(name.clone()).into());
        }
    }
    Ok(columns)
}

/// A column of the inputs, with the type that it has in each.
struct InputColumn<'a> {
    name: &'a str,
    types: Vec<ColumnType>,
}

impl<'a> InputColumn<'a> {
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
            ColumnType::Text if self.any(ColumnType::is_temporal) => {
                Err(Error::Incomparable(self.name.to_owned()))
            }
            ColumnType::Text | ColumnType::Binary | ColumnType::Uuid => Ok(ColumnType::Float64),
            common => Ok(common),
        }
    }
}
