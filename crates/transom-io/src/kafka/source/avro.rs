//! Decodes Avro into JSON, in which the logical types are written as a person would.

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::{DecimalSchema, ResolvedSchema};
use apache_avro::types::Value;
use apache_avro::{AvroResult, BigDecimal, Schema};
use jiff::Timestamp;
use jiff::tz::Offset;

use super::row::{text, write_json};

struct Resolved<'a> {
    reader: GenericDatumReader<'a>,
    names: ResolvedSchema<'a>,
}

self_cell::self_cell! {
    /// A writer's schema, after the schemas that it refers to.
    pub(super) struct AvroSchema {
        owner: Vec<Schema>,
        #[not_covariant]
        dependent: Resolved,
    }
}

impl AvroSchema {
    /// Each of the `references` may refer to those before it.
    pub(super) fn parse(schema: &str, references: &[String]) -> AvroResult<Self> {
        let (root, mut schemas) = Schema::parse_str_with_list(schema, references)?;
        schemas.push(root);
        Self::try_new(schemas, |schemas| {
            let names = ResolvedSchema::new_with_schemata(schemas.iter().collect())?;
            let reader = GenericDatumReader::builder(&schemas[schemas.len() - 1]);
            Ok(Resolved { reader: reader.resolved_writer_schemata(names.clone()).build()?, names })
        })
    }

    /// Appends `datum` as JSON, or says why it does not fit the schema.
    pub(super) fn write(&self, mut datum: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        self.with_dependent(|schemas, Resolved { reader, names }| {
            let value = reader.read_value(&mut datum).map_err(|error| error.to_string())?;
            if !datum.is_empty() {
                return Err(format!("{} bytes are left over", datum.len()));
            }
            Writer { names, out }.write(value, &schemas[schemas.len() - 1]);
            Ok(())
        })
    }
}

struct Writer<'a> {
    names: &'a ResolvedSchema<'a>,
    out: &'a mut Vec<u8>,
}

impl Writer<'_> {
    /// Appends a `value` that was read with `schema`.
    fn write(&mut self, value: Value, schema: &Schema) {
        match (value, schema) {
            (value, Schema::Ref { name }) => {
                let named = self.names.get_names().get(name);
                self.write(value, named.copied().unwrap_or(&Schema::Null));
            }
            (Value::Union(index, value), Schema::Union(union)) => {
                self.write(*value, &union.variants()[index as usize]);
            }
            (Value::Record(values), Schema::Record(record)) => {
                self.write_object(
                    values.into_iter().zip(record.fields.iter().map(|it| &it.schema)),
                );
            }
            (Value::Map(entries), Schema::Map(map)) => {
                let mut entries = Vec::from_iter(entries);
                entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
                self.write_object(entries.into_iter().map(|entry| (entry, &*map.types)));
            }
            (Value::Array(items), Schema::Array(array)) => {
                self.write_list(*b"[]", items, |this, item| this.write(item, &array.items));
            }
            (Value::Decimal(digits), &Schema::Decimal(DecimalSchema { scale, .. })) => {
                self.write_decimal(&BigDecimal::new(digits.into(), scale as i64));
            }
            (value, _) => self.write_plain(value),
        }
    }

    fn write_object<'s>(&mut self, fields: impl Iterator<Item = ((String, Value), &'s Schema)>) {
        self.write_list(*b"{}", fields, |this, ((name, value), schema)| {
            write_json(this.out, &name);
            this.out.push(b':');
            this.write(value, schema);
        });
    }

    fn write_list<T>(
        &mut self,
        [open, close]: [u8; 2],
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) {
        self.out.push(open);
        for (index, item) in items.into_iter().enumerate() {
            self.out.extend((index > 0).then_some(b','));
            write(self, item);
        }
        self.out.push(close);
    }

    /// Appends a value that needs no schema.
    fn write_plain(&mut self, value: Value) {
        const MICRO: i128 = 1000;
        const MILLI: i128 = 1000 * MICRO;
        const DAY: i128 = 86_400_000 * MILLI;
        let instant = |time: Timestamp| time.to_string();
        let local = |time| Offset::UTC.to_datetime(time).to_string();
        let date = |time| Offset::UTC.to_datetime(time).date().to_string();
        let time_of_day = |time| Offset::UTC.to_datetime(time).time().to_string();
        match value {
            Value::Boolean(it) => write_json(self.out, &it),
            Value::Int(it) => write_json(self.out, &it),
            Value::Long(it) => write_json(self.out, &it),
            Value::Float(it) if it.is_finite() => write_json(self.out, &it),
            Value::Double(it) if it.is_finite() => write_json(self.out, &it),
            // JSON has no number for these.
            Value::Float(it) => write_json(self.out, &it.to_string()),
            Value::Double(it) => write_json(self.out, &it.to_string()),
            Value::BigDecimal(it) => self.write_decimal(&it),
            Value::String(it) | Value::Enum(_, it) => write_json(self.out, &it),
            Value::Bytes(it) | Value::Fixed(_, it) => write_json(self.out, &text(&it)),
            Value::Uuid(it) => write_json(self.out, &it.to_string()),
            Value::Date(days) => self.write_time(days.into(), DAY, date),
            Value::TimeMillis(count) => self.write_time(count.into(), MILLI, time_of_day),
            Value::TimeMicros(count) => self.write_time(count, MICRO, time_of_day),
            Value::TimestampMillis(count) => self.write_time(count, MILLI, instant),
            Value::TimestampMicros(count) => self.write_time(count, MICRO, instant),
            Value::TimestampNanos(count) => self.write_time(count, 1, instant),
            Value::LocalTimestampMillis(count) => self.write_time(count, MILLI, local),
            Value::LocalTimestampMicros(count) => self.write_time(count, MICRO, local),
            Value::LocalTimestampNanos(count) => self.write_time(count, 1, local),
            Value::Duration(it) => {
                let [months, days, millis]: [u32; 3] =
                    [it.months().into(), it.days().into(), it.millis().into()];
                let text = format!("P{months}M{days}DT{}.{:03}S", millis / 1000, millis % 1000);
                write_json(self.out, &text);
            }
            _ => self.out.extend_from_slice(b"null"),
        }
    }

    fn write_decimal(&mut self, number: &BigDecimal) {
        // A record can give any scale, and plain digits for a huge one would fill the memory.
        let is_plain = number.fractional_digit_count().unsigned_abs() <= 1000;
        let digits =
            if is_plain { number.to_plain_string() } else { number.to_scientific_notation() };
        self.out.extend_from_slice(digits.as_bytes());
    }

    /// Appends the time that is `count` units of so many `nanos` after 1970.
    fn write_time(&mut self, count: i64, nanos: i128, show: impl Fn(Timestamp) -> String) {
        // A bare number would be read as a time in whichever unit makes it plausible.
        let time = Timestamp::from_nanosecond(i128::from(count) * nanos);
        write_json(self.out, &time.map_or_else(|_| format!("{count} (out of range)"), show));
    }
}
