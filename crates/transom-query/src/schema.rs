//! The types of the output's columns that come straight from the input's. They follow from the job
//! and the types of the inputs, and never from the values.

use transom_io::{Column, ColumnType};

use crate::aggregate::Function;
use crate::catalog::Catalog;
use crate::error::Error;

/// The columns between the keys and the aggregates.
pub(crate) const BOUNDS: [&str; 2] = ["window_start", "window_end"];

/// A column of the inputs, with the type that it has in each.
pub(crate) struct InputColumn<'a> {
    name: &'a str,
    types: Vec<ColumnType>,
}

impl<'a> InputColumn<'a> {
    pub(crate) fn new(name: &'a str, catalog: &Catalog) -> Self {
        Self { name, types: catalog.schemas.iter().map(|schema| schema.type_of(name)).collect() }
    }

    fn common_type(&self) -> ColumnType {
        self.types.iter().copied().fold(ColumnType::Null, ColumnType::common)
    }

    fn any(&self, test: impl Fn(ColumnType) -> bool) -> bool {
        self.types.iter().copied().any(test)
    }

    /// Keys are compared as text, so the integer `7` and the float `7.0` are two keys. As floats,
    /// they could not be told apart in the output.
    pub(crate) fn key_type(&self) -> ColumnType {
        let is_mixed = self.any(ColumnType::is_exact) && self.any(ColumnType::is_float);
        if is_mixed { ColumnType::Text } else { self.common_type() }
    }

    pub(crate) fn aggregate(&self, name: &str, function: Function) -> Result<Column, Error> {
        let column_type = match function {
            Function::First | Function::Last | Function::List => self.common_type(),
            Function::Sum | Function::Increase => self.common_type().sum(),
            Function::Min | Function::Max => self.extreme_type()?,
            Function::Count | Function::Distinct | Function::ApproxDistinct => ColumnType::INT64,
            _ => ColumnType::Float64,
        };
        // A float has been rounded already, so a whole one is no exact count.
        let exact_integers = self.any(|it| !it.is_float() && it != ColumnType::Null);
        Ok(Column {
            exact_integers,
            is_list: function == Function::List,
            ..Column::new(name, column_type)
        })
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
