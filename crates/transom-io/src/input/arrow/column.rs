//! One column of a record batch, as integers or as text.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    ByteArrayType, ByteViewType, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type,
    Float32Type, Float64Type, UInt64Type,
};
use arrow_array::{
    Array, ArrowPrimitiveType, GenericByteArray, GenericByteViewArray, RecordBatch, UInt64Array,
    downcast_integer_array, downcast_run_array,
};
use arrow_buffer::{ArrowNativeType, NullBuffer, ScalarBuffer, i256};
use arrow_schema::{ArrowError, DataType};
use arrow_select::take::take;

use crate::ColumnType;
use crate::batch::{Span, Texts};
use crate::input::columnar::{Column, write_decimal, write_uuid};
use crate::time::DAY;

/// Reads the column that `path` leads to, through any structs. A null struct has null fields.
pub(super) fn read(
    batch: &RecordBatch,
    path: &[usize],
    column_type: ColumnType,
) -> Result<Column, ArrowError> {
    let (mut array, mut nulls) = (batch.column(path[0]), None);
    for &position in &path[1..] {
        nulls = NullBuffer::union(nulls.as_ref(), array.nulls());
        array = array.as_struct().column(position);
    }
    read_array(array, nulls.as_ref(), column_type)
}

fn read_array(
    array: &dyn Array,
    outer_nulls: Option<&NullBuffer>,
    column_type: ColumnType,
) -> Result<Column, ArrowError> {
    let nulls = NullBuffer::union(outer_nulls, array.logical_nulls().as_ref());
    let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
    let cells = Cells { array, nulls, column_type };
    let mut digits = zmij::Buffer::new();
    match array.data_type() {
        DataType::Null => cells.texts(|_, _| {}).map(Column::Strings),
        DataType::Boolean => Ok(cells.integers(array.as_boolean().values().iter().map(i64::from))),
        DataType::UInt64 if cells.values::<UInt64Type>().iter().any(|&it| it > i64::MAX as u64) => {
            cells.written::<UInt64Type>(|value, out| _ = write!(out, "{value}"))
        }
        DataType::Float32 => cells.written::<Float32Type>(|value, out| {
            out.extend_from_slice(digits.format(value).as_bytes())
        }),
        DataType::Float64 => cells.written::<Float64Type>(|value, out| {
            out.extend_from_slice(digits.format(value).as_bytes())
        }),
        &DataType::Decimal32(_, scale) => cells.decimals::<Decimal32Type>(scale),
        &DataType::Decimal64(_, scale) => cells.decimals::<Decimal64Type>(scale),
        &DataType::Decimal128(_, scale) => cells.decimals::<Decimal128Type>(scale),
        &DataType::Decimal256(_, scale) => cells.decimals::<Decimal256Type>(scale),
        DataType::Date32 | DataType::Time32(_) => {
            Ok(cells.integers(cells.stored::<i32>().iter().map(|&units| units.into())))
        }
        DataType::Date64 => {
            Ok(cells.integers(cells.stored::<i64>().iter().map(|millis| millis.div_euclid(DAY))))
        }
        DataType::Time64(_) | DataType::Timestamp(..) | DataType::Duration(_) => {
            Ok(cells.integers(cells.stored::<i64>().iter().copied()))
        }
        DataType::Utf8 => cells.contiguous(array.as_string::<i32>()),
        DataType::LargeUtf8 => cells.contiguous(array.as_string::<i64>()),
        DataType::Utf8View => cells.viewed(array.as_string_view()),
        DataType::Binary => cells.contiguous(array.as_binary::<i32>()),
        DataType::LargeBinary => cells.contiguous(array.as_binary::<i64>()),
        DataType::BinaryView => cells.viewed(array.as_binary_view()),
        DataType::FixedSizeBinary(_) if column_type == ColumnType::Uuid => {
            let ids = array.as_fixed_size_binary();
            cells.texts(|row, out| write_uuid(ids.value(row), out)).map(Column::Formatted)
        }
        DataType::FixedSizeBinary(_) => {
            let values = array.as_fixed_size_binary();
            cells.texts(|row, out| out.extend_from_slice(values.value(row))).map(Column::Strings)
        }
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let values = dictionary.values();
            let codes = if values.is_empty() { Vec::new() } else { dictionary.normalized_keys() };
            cells.coded(values, &codes)
        }
        DataType::RunEndEncoded(..) => downcast_run_array!(
            array => {
                let runs = array.get_physical_indices(&Vec::from_iter(0..array.len() as u64))?;
                cells.coded(array.values(), &runs)
            },
            other => Err(unsupported(other))
        ),
        _ => downcast_integer_array!(
            array => Ok(cells.integers(array.values().iter().map(|&value| i128::from(value) as i64))),
            other => Err(unsupported(other))
        ),
    }
}

fn within_limit(texts: Texts) -> Result<Texts, ArrowError> {
    let length = texts.bytes.len();
    u32::try_from(length).map(|_| texts).map_err(|_| ArrowError::OffsetOverflowError(length))
}

fn unsupported(data_type: &DataType) -> ArrowError {
    ArrowError::NotYetImplemented(format!("reading a column of {data_type}"))
}

/// An array, and the rows that have no value. What the array stores for those is arbitrary.
struct Cells<'a> {
    array: &'a dyn Array,
    nulls: Option<NullBuffer>,
    column_type: ColumnType,
}

impl Cells<'_> {
    #[inline]
    fn is_present(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    fn values<T: ArrowPrimitiveType>(&self) -> &[T::Native] {
        self.array.as_primitive::<T>().values()
    }

    /// The integers that dates and times are stored as, whatever their unit.
    fn stored<T: ArrowNativeType>(&self) -> ScalarBuffer<T> {
        let data = self.array.to_data();
        ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
    }

    fn integers(&self, values: impl Iterator<Item = i64>) -> Column {
        let present = self.nulls.as_ref().map(|nulls| nulls.iter().collect());
        Column::Integers { column_type: self.column_type, values: values.collect(), present }
    }

    fn decimals<T: ArrowPrimitiveType<Native: Into<i256>>>(
        &self,
        scale: i8,
    ) -> Result<Column, ArrowError> {
        let narrow = |&units: &T::Native| i64::try_from(units.into().to_i128()?).ok();
        let values = self.values::<T>();
        if self.column_type.is_exact() && values.iter().all(|units| narrow(units).is_some()) {
            return Ok(self.integers(values.iter().map(|units| narrow(units).unwrap_or(0))));
        }
        self.written::<T>(|units, out| match units.into().to_i128() {
            Some(units) => write_decimal(&units.to_be_bytes(), scale.into(), out),
            None => write_decimal(&units.into().to_be_bytes(), scale.into(), out),
        })
    }

    fn written<T: ArrowPrimitiveType>(
        &self,
        mut write: impl FnMut(T::Native, &mut Vec<u8>),
    ) -> Result<Column, ArrowError> {
        let values = self.values::<T>();
        self.texts(|row, out| write(values[row], out)).map(Column::Formatted)
    }

    /// Copies the text of all rows at once.
    fn contiguous<T: ByteArrayType>(
        &self,
        array: &GenericByteArray<T>,
    ) -> Result<Column, ArrowError> {
        let offsets = array.value_offsets();
        let [first, end] = [0, array.len()].map(|at| offsets[at].as_usize());
        let span = |[start, end]: &[T::Offset; 2]| {
            Span::new(start.as_usize() - first, end.as_usize() - first)
        };
        let spans = offsets.array_windows().map(span).collect();
        self.strings(Texts { bytes: array.value_data()[first..end].to_vec(), spans })
    }

    /// A view holds a short text itself, after its length. So all views are copied at once, and the
    /// longer texts after them.
    fn viewed<T: ByteViewType>(
        &self,
        array: &GenericByteViewArray<T>,
    ) -> Result<Column, ArrowError> {
        let mut bytes = array.views().inner().to_vec();
        let span = |(row, &view): (usize, &u128)| {
            let (mut start, length) = (size_of::<u128>() * row + 4, view as u32 as usize);
            if length > 12 && self.is_present(row) {
                start = bytes.len();
                bytes.extend_from_slice(array.value(row).as_ref());
            }
            Span::new(start, start + length)
        };
        let spans = array.views().iter().enumerate().map(span).collect();
        self.strings(Texts { bytes, spans })
    }

    /// Empties the cells of null rows.
    fn strings(&self, mut texts: Texts) -> Result<Column, ArrowError> {
        for (span, is_present) in texts.spans.iter_mut().zip(self.nulls.iter().flatten()) {
            *span = if is_present { *span } else { Span::default() };
        }
        within_limit(texts).map(Column::Strings)
    }

    fn texts(&self, mut write: impl FnMut(usize, &mut Vec<u8>)) -> Result<Texts, ArrowError> {
        let mut texts = Texts::with_capacity(self.array.len());
        for row in 0..self.array.len() {
            texts.push_with(|out| {
                if self.is_present(row) {
                    write(row, out);
                }
            });
        }
        within_limit(texts)
    }

    /// Makes a column in which each row has the element of `values` that its entry in `codes`
    /// selects. Rows with the same code share their text.
    fn coded(&self, values: &dyn Array, codes: &[usize]) -> Result<Column, ArrowError> {
        if values.is_empty() {
            return self.texts(|_, _| {}).map(Column::Strings);
        }
        // A dictionary may serve many chunks, and be far longer than one.
        if values.len() <= codes.len()
            && let Column::Strings(Texts { bytes, spans }) =
                read_array(values, None, self.column_type)?
        {
            let span = |(row, &code): (usize, &usize)| {
                if self.is_present(row) { spans[code] } else { Span::default() }
            };
            let spans = codes.iter().enumerate().map(span).collect();
            return Ok(Column::Strings(Texts { bytes, spans }));
        }
        let codes = UInt64Array::from_iter_values(codes.iter().map(|&code| code as u64));
        read_array(&take(values, &codes, None)?, self.nulls.as_ref(), self.column_type)
    }
}
