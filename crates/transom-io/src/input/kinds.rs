//! What the columns of an input hold, in words.

use super::Input;
use crate::batch::Texts;
use crate::number::Notation;
use crate::time::is_time_of_day;
use crate::{ColumnType, DecimalMark, Error, Number, TimeUnit};

impl Input {
    /// For each column, its type in words. For text, that is what its first rows hold: `integer`,
    /// `number`, `amount in $`, `time`, `time of day`, `boolean`, `text` or `empty`.
    pub fn column_kinds(&self) -> Result<Vec<String>, Error> {
        let schema = self.schema();
        let kind = |(name, cells): (&String, Texts)| match schema.type_of(name) {
            ColumnType::Text if schema == crate::Schema::Text => self.kind_of_text(&cells),
            typed => in_words(typed),
        };
        Ok(self.columns().iter().zip(self.sample_all()?).map(kind).collect())
    }

    fn kind_of_text(&self, sample: &Texts) -> String {
        let is_null = |cell: &[u8]| self.options.nulls.iter().any(|it| it.as_bytes() == cell);
        let cells = sample.cells().iter().map(<[u8]>::trim_ascii);
        let cells = cells.filter(|cell| !cell.is_empty() && !is_null(cell));
        let all = |test: &dyn Fn(&[u8]) -> bool| cells.clone().all(test);
        let Notation { currency, .. } = Notation::seen_in(cells.clone(), DecimalMark::Point, false);
        let is_number = |cell: &[u8]| {
            let marks = [DecimalMark::Point, DecimalMark::Comma];
            marks.iter().any(|&mark| Number::parse_amount(cell, mark, &currency).is_ok())
        };
        let is_integer =
            |cell: &[u8]| cell.strip_prefix(b"-").unwrap_or(cell).iter().all(u8::is_ascii_digit);
        let is_boolean =
            |cell: &[u8]| cell.eq_ignore_ascii_case(b"true") || cell.eq_ignore_ascii_case(b"false");
        match all(&is_number) {
            _ if cells.clone().next().is_none() => "empty",
            true if !currency.is_empty() => return format!("amount in {currency}"),
            true if all(&is_integer) => "integer",
            true => "number",
            false if all(&|cell| self.options.times.is_written_time(cell)) => "time",
            false if all(&is_time_of_day) => "time of day",
            false if all(&is_boolean) => "boolean",
            false => "text",
        }
        .to_owned()
    }
}

fn in_words(column_type: ColumnType) -> String {
    let symbol = |unit| match unit {
        TimeUnit::Seconds => "s",
        TimeUnit::Millis => "ms",
        TimeUnit::Micros => "us",
        TimeUnit::Nanos => "ns",
    };
    match column_type {
        ColumnType::Integer { bits, is_signed: true } => format!("int{bits}"),
        ColumnType::Integer { bits, is_signed: false } => format!("uint{bits}"),
        ColumnType::Decimal { precision, scale } => format!("decimal({precision},{scale})"),
        ColumnType::Time(unit) => format!("time({})", symbol(unit)),
        ColumnType::Timestamp { unit, is_utc } => {
            format!("timestamp({}{})", symbol(unit), if is_utc { ",UTC" } else { "" })
        }
        ColumnType::Null => "null".to_owned(),
        ColumnType::Boolean => "boolean".to_owned(),
        ColumnType::Float32 => "float".to_owned(),
        ColumnType::Float64 => "double".to_owned(),
        ColumnType::Date => "date".to_owned(),
        ColumnType::Uuid => "uuid".to_owned(),
        ColumnType::Binary => "binary".to_owned(),
        ColumnType::Text => "text".to_owned(),
    }
}
