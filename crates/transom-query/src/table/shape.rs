//! What results keep of a table's types. A run knows fewer types than Arrow: it writes every instant
//! in UTC, every duration as a count, and all text in one way.

use std::sync::Arc;

use arrow_select::concat::concat;
use hashbrown::HashMap;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use transom_io::arrow_array::cast::AsArray;
use transom_io::arrow_array::types::{Int64Type, TimestampMillisecondType};
use transom_io::arrow_array::{
    Array, ArrayRef, DictionaryArray, LargeStringArray, PrimitiveArray, RecordBatch,
    RecordBatchIterator, StringArray, StringViewArray, downcast_integer, make_array,
};
use transom_io::arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef, TimeUnit};
use transom_io::{Selection, TimeColumns, quoted, same_name};

use super::{Gathered, arrow_error};
use crate::aggregate::{Function, ShortForm};
use crate::error::{Error, Invalid};
use crate::query::Query;
use crate::schema::BOUNDS;
use crate::source::batches::NAME;
use crate::spec::{Emit, QuerySpec};

/// The columns of an input of record batches. The default stands for any other input.
#[derive(Clone, Default)]
pub(crate) struct Shape {
    /// It has no rows, but its dictionaries have their values.
    pub(crate) template: Option<RecordBatch>,
    /// The columns with the time, unless there is no row to tell by.
    pub(crate) time: Option<TimeColumns>,
}

impl Shape {
    /// The shape of the input that starts with the `first` batches, none of which is empty.
    pub(crate) fn of(
        schema: &SchemaRef,
        first: &[RecordBatch],
        spec: &QuerySpec,
    ) -> Result<Self, Error> {
        let reading = &spec.reading;
        let time = match &reading.time {
            Some(time) => Some((time.clone(), reading.time_of_day.clone())),
            None if first.is_empty() => None,
            None => Some(open(schema, first, spec, &Selection::default())?.pick_time()?),
        };
        let empty = || RecordBatch::new_empty(Arc::clone(schema));
        Ok(Self { template: Some(first.first().map_or_else(empty, |it| it.slice(0, 0))), time })
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        self.template.as_ref().map_or_else(|| Schema::empty().into(), RecordBatch::schema)
    }

    /// `query` with the time column named, and in that column's zone unless it has one of its own.
    pub(crate) fn apply_to(&self, query: &Query) -> Result<Query, Error> {
        let mut query = query.clone();
        let reading = &mut query.0.spec.reading;
        if let Some((time, time_of_day)) = self.time.clone() {
            (reading.time, reading.time_of_day) = (Some(time), time_of_day);
        }
        if let (None, Some(DataType::Timestamp(_, Some(zone)))) = (&reading.tz, self.time_type()) {
            let unknown = |_| {
                let zone = quoted(&**zone);
                Invalid::Syntax(format!("the zone of the time column, {zone}, is not known"))
            };
            reading.tz = Some(DateTimeParser::new().parse_time_zone(&**zone).map_err(unknown)?);
        }
        Ok(query)
    }

    fn column(&self, name: &str) -> Option<(&Field, &ArrayRef)> {
        let template = self.template.as_ref()?;
        let mut columns = template.schema_ref().fields().iter().zip(template.columns());
        let exact = columns.clone().find(|(field, _)| field.name() == name);
        let found = exact.or_else(|| columns.find(|(field, _)| same_name(field.name(), name)));
        found.map(|(field, array)| (&**field, array))
    }

    fn time_type(&self) -> Option<&DataType> {
        match &self.time {
            Some((time, _)) => Some(self.column(time)?.0.data_type()),
            None => (self.template.as_ref()?.columns().iter().map(|it| it.data_type()))
                .find(|it| matches!(it, DataType::Timestamp(..))),
        }
    }

    /// Gives what a run of `spec` has `gathered` the types of the input.
    pub(crate) fn restore(
        &self,
        mut gathered: Gathered,
        spec: &QuerySpec,
    ) -> Result<Gathered, Error> {
        gathered.results = self.retype(&gathered.results, spec).map_err(arrow_error)?;
        for rows in [&mut gathered.late, &mut gathered.bad].into_iter().filter(|it| it.is_empty()) {
            rows.extend(self.template.clone());
        }
        Ok(gathered)
    }

    fn retype(
        &self,
        batches: &[RecordBatch],
        spec: &QuerySpec,
    ) -> Result<Vec<RecordBatch>, ArrowError> {
        let Some(schema) = batches.first().map(RecordBatch::schema) else { return Ok(Vec::new()) };
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for (index, field) in schema.fields().iter().enumerate() {
            let arrays = Vec::from_iter(batches.iter().map(|it| Arc::clone(it.column(index))));
            let (field, arrays) = self.retype_column(field, arrays, spec)?;
            fields.push(field.with_data_type(arrays[0].data_type().clone()));
            columns.push(arrays);
        }
        let schema = SchemaRef::from(Schema::new(fields));
        let arrays = |batch: usize| columns.iter().map(|it| Arc::clone(&it[batch])).collect();
        (0..batches.len()).map(|it| RecordBatch::try_new(Arc::clone(&schema), arrays(it))).collect()
    }

    fn retype_column(
        &self,
        field: &Field,
        arrays: Vec<ArrayRef>,
        spec: &QuerySpec,
    ) -> Result<(Field, Vec<ArrayRef>), ArrowError> {
        let all_as = |data_type: &DataType| -> Result<Vec<_>, _> {
            arrays.iter().map(|it| reinterpret(it, data_type)).collect()
        };
        let source = self.source_of(field.name(), spec);
        let arrays = match (field.data_type(), source.map(|(field, _)| field.data_type())) {
            (DataType::Timestamp(..), _) if BOUNDS.contains(&&**field.name()) => {
                self.bounds(&arrays, spec)?
            }
            (DataType::Timestamp(unit, Some(_)), Some(DataType::Timestamp(_, zone))) => {
                all_as(&DataType::Timestamp(*unit, zone.clone()))?
            }
            (DataType::Timestamp(unit, Some(_)), _) => {
                all_as(&DataType::Timestamp(*unit, Some(self.zone_name(spec))))?
            }
            (DataType::Int64, Some(duration @ DataType::Duration(_))) => all_as(duration)?,
            (DataType::Utf8, Some(DataType::Dictionary(..)))
                if let Some((source, like)) = source
                    && let Some(encoded) = encode_like(&arrays, like)? =>
            {
                // Its metadata says whether the categories have an order, and Polars' which they are.
                return Ok((source.clone().with_name(field.name()).with_nullable(true), encoded));
            }
            (DataType::Utf8, Some(like)) => arrays.iter().map(|it| text_as(it, like)).collect(),
            _ => arrays,
        };
        Ok((field.clone(), arrays))
    }

    /// The column of the input whose values the column `name` of the results has.
    fn source_of(&self, name: &str, spec: &QuerySpec) -> Option<(&Field, &ArrayRef)> {
        fn terms(texts: &[String]) -> impl Iterator<Item = &str> {
            texts.iter().flat_map(|text| text.split(',').chain([&**text]))
        }
        let aggregate =
            terms(&spec.aggregates).filter_map(ShortForm::parse).find(|it| it.name() == name);
        if let Some(ShortForm { function, column, .. }) = aggregate {
            let picks =
                matches!(function, Function::First | Function::Last) || function.is_extreme();
            return self.column(column.filter(|_| picks || function == Function::Sum)?);
        }
        let column_of_key = |term| {
            let (key, column) = str::split_once(term, '=').unwrap_or((term, term));
            (key.trim().trim_matches('"') == name).then(|| column.trim().trim_matches('"'))
        };
        let own = (spec.firings.emit() == Emit::Rows).then_some(name);
        self.column(terms(&spec.keys).find_map(column_of_key).or(own)?)
    }

    /// What Arrow calls the job's zone. One without an IANA name is that of the time column.
    fn zone_name(&self, spec: &QuerySpec) -> Arc<str> {
        match (spec.reading.tz.as_ref().and_then(TimeZone::iana_name), self.time_type()) {
            (None, Some(DataType::Timestamp(_, Some(zone)))) => Arc::clone(zone),
            (name, _) => name.unwrap_or("UTC").into(),
        }
    }

    /// Bounds in the job's zone, and in the unit of the time column if they fit. If neither the job
    /// nor that column has a zone, they have none.
    fn bounds(&self, arrays: &[ArrayRef], spec: &QuerySpec) -> Result<Vec<ArrayRef>, ArrowError> {
        let is_local = matches!(
            self.time_type(),
            Some(DataType::Timestamp(_, None) | DataType::Date32 | DataType::Date64)
        );
        let zone = (!is_local || spec.reading.tz.is_some()).then(|| self.zone_name(spec));
        let millis = || arrays.iter().map(|it| it.as_primitive::<TimestampMillisecondType>());
        let fit = |factor| {
            millis().all(|it| it.values().iter().all(|it: &i64| it.checked_mul(factor).is_some()))
        };
        let (unit, factor) = match self.time_type() {
            Some(DataType::Timestamp(TimeUnit::Nanosecond, _)) if fit(1_000_000) => {
                (TimeUnit::Nanosecond, 1_000_000)
            }
            Some(DataType::Timestamp(TimeUnit::Microsecond, _)) if fit(1000) => {
                (TimeUnit::Microsecond, 1000)
            }
            _ => (TimeUnit::Millisecond, 1),
        };
        let data_type = DataType::Timestamp(unit, zone);
        let convert = |millis: &PrimitiveArray<_>| match factor {
            1 => reinterpret(millis, &data_type),
            _ => reinterpret(&millis.unary::<_, Int64Type>(|it| it * factor), &data_type),
        };
        millis().map(convert).collect()
    }
}

/// The input of these `batches`, as a run of `spec` would open it.
pub(super) fn open(
    schema: &SchemaRef,
    batches: &[RecordBatch],
    spec: &QuerySpec,
    selection: &Selection,
) -> Result<transom_io::Input, Error> {
    let batches = Vec::from_iter(batches.iter().cloned().map(Ok));
    let reader = Box::new(RecordBatchIterator::new(batches, Arc::clone(schema)));
    Ok(transom_io::Input::from_batches(NAME, reader, &spec.reading.options(), selection)?)
}

/// The same 64-bit integers as another type.
fn reinterpret(array: &dyn Array, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    array.to_data().into_builder().data_type(data_type.clone()).build().map(make_array)
}

/// `text` as `data_type`, if that is a type of text.
fn text_as(text: &ArrayRef, data_type: &DataType) -> ArrayRef {
    match data_type {
        DataType::LargeUtf8 => Arc::new(LargeStringArray::from_iter(text.as_string::<i32>())),
        DataType::Utf8View => Arc::new(StringViewArray::from(text.as_string::<i32>())),
        _ => Arc::clone(text),
    }
}

/// `texts` with the dictionary of `like`, to which any new values are added. Returns `None` if its
/// values are no text, or if its keys cannot count that many.
fn encode_like(texts: &[ArrayRef], like: &ArrayRef) -> Result<Option<Vec<ArrayRef>>, ArrowError> {
    let like = like.as_any_dictionary();
    let known: Vec<_> = match like.values().data_type() {
        DataType::Utf8 => like.values().as_string::<i32>().iter().collect(),
        DataType::LargeUtf8 => like.values().as_string::<i64>().iter().collect(),
        DataType::Utf8View => like.values().as_string_view().iter().collect(),
        _ => return Ok(None),
    };
    let mut codes: HashMap<_, _> =
        known.iter().zip(0..).map(|(&text, code)| (text, code)).collect();
    let mut new = Vec::new();
    for text in texts.iter().flat_map(|it| it.as_string::<i32>()).filter(Option::is_some) {
        codes.entry(text).or_insert_with(|| {
            new.push(text);
            known.len() + new.len() - 1
        });
    }
    let new = text_as(&(Arc::new(StringArray::from(new)) as _), like.values().data_type());
    let values = concat(&[like.values(), &new])?;
    macro_rules! encode {
        ($key:ty) => {{
            let key = |text: Option<&str>| match text {
                Some(_) => codes[&text].try_into().ok().map(Some),
                None => Some(None),
            };
            let encode = |texts: &ArrayRef| {
                let keys: Option<PrimitiveArray<$key>> =
                    texts.as_string::<i32>().iter().map(key).collect();
                Some(Arc::new(DictionaryArray::try_new(keys?, Arc::clone(&values)).ok()?) as _)
            };
            texts.iter().map(encode).collect()
        }};
    }
    Ok(downcast_integer! {
        like.keys().data_type() => (encode),
        _ => None
    })
}
