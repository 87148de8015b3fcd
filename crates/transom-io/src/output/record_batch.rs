//! Converts encoded rows to Arrow's record batches. A value that its type cannot hold is an error.

use std::sync::Arc;

use arrow_array::types::{Decimal128Type, Decimal256Type, Float32Type, Float64Type};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, FixedSizeBinaryArray, ListArray,
    NullArray, PrimitiveArray, RecordBatch, StringArray, downcast_integer, downcast_temporal,
};
use arrow_buffer::{OffsetBuffer, i256};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::{Column, framed_cells};
use crate::Error;

/// Starts a cell that holds the eight bytes of a number. Any other cell is UTF-8, which never has
/// this byte.
pub(super) const BINARY_CELL: u8 = 0xff;

/// Makes record batches of the rows of an [`Encoder`](crate::Encoder) whose format
/// [is typed](crate::OutputFormat::is_typed).
#[derive(Clone, Debug)]
pub struct RecordBatchBuilder {
    columns: Vec<Column>,
    schema: SchemaRef,
    rows: Vec<u8>,
}

impl RecordBatchBuilder {
    /// A builder for rows with these columns, of which there must be at least one.
    pub fn new(columns: &[Column]) -> Self {
        let field = |Column { name, column_type, is_list, .. }: &Column| match is_list {
            true => Field::new_list(name, column_type.to_arrow("item"), true),
            false => column_type.to_arrow(name),
        };
        let fields = Vec::from_iter(columns.iter().map(field));
        Self { columns: columns.to_vec(), schema: Schema::new(fields).into(), rows: Vec::new() }
    }

    /// The schema of each batch. Every field can be null, and an instant has the zone `UTC`.
    pub fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    /// Adds one or more whole rows.
    #[inline]
    pub fn push(&mut self, rows: &[u8]) {
        self.rows.extend_from_slice(rows);
    }

    /// Whether no rows are buffered.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Whether 8 MiB of rows are buffered, so that it is time to [`finish`](Self::finish) a batch.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.rows.len() >= 8 << 20
    }

    /// Returns the buffered rows as one batch, and empties the builder.
    ///
    /// # Panics
    ///
    /// If a column has over 2 GiB of text, which is more than an Arrow array holds.
    pub fn finish(&mut self) -> Result<RecordBatch, Error> {
        let rows = std::mem::take(&mut self.rows);
        let mut cells = vec![Vec::new(); self.columns.len()];
        let indexes = (0..self.columns.len()).cycle();
        framed_cells(&rows).zip(indexes).for_each(|(cell, i)| cells[i].push(cell));
        let columns = self.columns.iter().zip(&cells).zip(self.schema.fields());
        let arrays = columns
            .map(|((column, cells), field)| Cells { column, cells }.array(field.data_type()));
        let arrays = arrays.collect::<Result<_, _>>()?;
        Ok(RecordBatch::try_new(self.schema(), arrays).expect("each row has a cell of each column"))
    }
}

/// The cells of one column. An empty one is a null.
struct Cells<'a> {
    column: &'a Column,
    cells: &'a [&'a [u8]],
}

impl<'a> Cells<'a> {
    fn array(&self, data_type: &DataType) -> Result<ArrayRef, Error> {
        macro_rules! integers {
            ($type:ty) => {
                self.primitives::<$type>(data_type, |cell| self.units(cell)?.try_into().ok())?
            };
        }
        Ok(match *data_type {
            DataType::Null => Arc::new(NullArray::new(self.values(|_| None::<()>)?.len())),
            DataType::Boolean => {
                Arc::new(BooleanArray::from(self.values(|cell| Some(self.units(cell)? != 0))?))
            }
            DataType::Float32 => {
                self.primitives::<Float32Type>(data_type, |cell| text(cell)?.parse().ok())?
            }
            DataType::Float64 => {
                self.primitives::<Float64Type>(data_type, |cell| match binary(cell) {
                    Some(bytes) => Some(f64::from_le_bytes(bytes)),
                    None => double(text(cell)?, self.column.exact_integers),
                })?
            }
            DataType::Decimal128(precision, scale) => {
                let units = |cell| decimal(text(cell)?, precision, scale)?.parse().ok();
                self.primitives::<Decimal128Type>(data_type, units)?
            }
            DataType::Decimal256(precision, scale) => {
                let units = |cell| i256::from_string(&decimal(text(cell)?, precision, scale)?);
                self.primitives::<Decimal256Type>(data_type, units)?
            }
            DataType::FixedSizeBinary(width) => {
                let ids = self.values(|cell| uuid(text(cell)?))?.into_iter();
                let ids = FixedSizeBinaryArray::try_from_sparse_iter_with_size(ids, width);
                Arc::new(ids.expect("a UUID has 16 bytes"))
            }
            DataType::List(ref item) => {
                let lists = self.cells.iter().map(|list| framed_cells(list));
                let (column, cells) = (self.column, &Vec::from_iter(lists.clone().flatten()));
                let items = Cells { column, cells }.array(item.data_type())?;
                let offsets = OffsetBuffer::from_lengths(lists.map(Iterator::count));
                let nulls = self.cells.iter().map(|list| !list.is_empty()).collect();
                Arc::new(ListArray::new(Arc::clone(item), offsets, items, Some(nulls)))
            }
            DataType::Binary => Arc::new(BinaryArray::from(self.values(Some)?)),
            DataType::Utf8 => Arc::new(StringArray::from(self.values(text)?)),
            _ => downcast_integer! {
                data_type => (integers),
                _ => downcast_temporal! {
                    data_type => (integers),
                    _ => unreachable!("no column type is written as {data_type}")
                }
            },
        })
    }

    fn primitives<T: ArrowPrimitiveType>(
        &self,
        data_type: &DataType,
        value: impl Fn(&'a [u8]) -> Option<T::Native>,
    ) -> Result<ArrayRef, Error> {
        let array = PrimitiveArray::<T>::from_iter(self.values(value)?);
        Ok(Arc::new(array.with_data_type(data_type.clone())))
    }

    /// Converts each cell that is not empty with `value`, which returns `None` for a cell that does
    /// not fit.
    fn values<T>(&self, value: impl Fn(&'a [u8]) -> Option<T>) -> Result<Vec<Option<T>>, Error> {
        let mut values = Vec::with_capacity(self.cells.len());
        for &cell in self.cells {
            let filled = (!cell.is_empty()).then(|| value(cell).ok_or_else(|| self.misfit(cell)));
            values.push(filled.transpose()?);
        }
        Ok(values)
    }

    /// The integer that stands for a boolean, an integer, a date or a time.
    #[inline]
    fn units(&self, cell: &[u8]) -> Option<i128> {
        match binary(cell) {
            Some(bytes) => Some(i64::from_le_bytes(bytes).into()),
            None => self.column.column_type.units(text(cell)?),
        }
    }

    #[cold]
    fn misfit(&self, cell: &[u8]) -> Error {
        let Column { name, column_type, .. } = self.column;
        let value = String::from_utf8_lossy(cell).into_owned();
        Error::Misfit { column: name.clone(), column_type: *column_type, value }
    }
}

#[inline]
fn binary(cell: &[u8]) -> Option<[u8; 8]> {
    cell.strip_prefix(&[BINARY_CELL])?.try_into().ok()
}

fn text(cell: &[u8]) -> Option<&str> {
    str::from_utf8(cell).ok()
}

/// The double that is nearest to `text`. Returns `None` if `text` is out of range, or if
/// `exact_integers` is set and `text` is a whole number that would be rounded.
fn double(text: &str, exact_integers: bool) -> Option<f64> {
    const ALL_INTEGERS_FIT: f64 = (1_u64 << 53) as f64;
    let double: f64 = text.parse().ok()?;
    let is_integer = || text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    if double.abs() < ALL_INTEGERS_FIT || !is_integer() {
        return Some(double);
    }
    // A number such as 6.02e23 is too large to be a count or an ID, so it is accepted if it prints
    // as it was written.
    let reads_back = || double.abs() > u64::MAX as f64 && double.to_string() == text;
    let is_held = !exact_integers || format!("{double:.0}") == text || reads_back();
    Some(double).filter(|double| is_held && double.is_finite())
}

/// The digits of a decimal's units, with their sign.
fn decimal(text: &str, precision: u8, scale: i8) -> Option<String> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let scale = usize::try_from(scale).ok()?;
    let digits = whole.trim_start_matches(['-', '0']).len() + scale;
    (digits <= precision.into() && fraction.len() <= scale)
        .then(|| format!("{whole}{fraction:0<scale$}"))
}

fn uuid(text: &str) -> Option<[u8; 16]> {
    Some(u128::from_str_radix(&text.replace('-', ""), 16).ok()?.to_be_bytes())
}
