//! Record batches in and out.

use std::sync::Arc;

use jiff::tz::TimeZone;
use transom_io::arrow_array::types::{Int8Type, Int16Type};
use transom_io::arrow_array::*;
use transom_io::arrow_schema::{ArrowError, DataType, Field};
use transom_io::{
    Cell, Column, Encoder, Error, Input, OutputFormat, ReadOptions, Reader, RecordBatchBuilder,
    Schema, Selection,
};

fn array(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

/// A batch with `values` as the column `v`, and a second for each row as `t`.
fn timed(values: ArrayRef) -> RecordBatch {
    let times = TimestampSecondArray::from_iter_values(0..values.len() as i64);
    RecordBatch::try_from_iter([("t", array(times)), ("v", values)]).unwrap()
}

fn open(batches: Vec<Result<RecordBatch, ArrowError>>, key: &str) -> Result<Reader, Error> {
    let schema = batches[0].as_ref().unwrap().schema();
    let batches = Box::new(RecordBatchIterator::new(batches, schema));
    let selection =
        Selection { time: Some("t".into()), keys: vec![key.into()], ..Selection::default() };
    let options = ReadOptions { keep_positions: true, ..ReadOptions::default() };
    Input::from_batches("batches", batches, &options, &selection)?.into_reader()
}

fn keys(batch: RecordBatch, key: &str) -> Vec<String> {
    let chunk = open(vec![Ok(batch)], key).unwrap().next_chunk().unwrap().unwrap();
    let (batch, metadata) = chunk.decode().unwrap();
    assert_eq!(metadata.bad_rows, []);
    (0..batch.times().len()).map(|row| String::from_utf8(batch.key(row).into()).unwrap()).collect()
}

/// An array of `$type` with a value, a null and another value.
macro_rules! three {
    ($type:ty, $a:expr, $b:expr) => {
        <$type>::from(vec![Some($a), None, Some($b)])
    };
}

#[test]
fn each_type_is_read_and_written_back_as_it_was() {
    let decimals =
        |units| three!(Decimal128Array, -50, units).with_precision_and_scale(38, 2).unwrap();
    let wide = three!(Decimal256Array, (-5).into(), arrow_buffer::i256::from(10).wrapping_pow(50));
    let cases = [
        (array(NullArray::new(3)), ",,"),
        (array(three!(BooleanArray, true, false)), "true,,false"),
        (array(three!(Int8Array, i8::MIN, i8::MAX)), "-128,,127"),
        (array(three!(Int16Array, -1, i16::MAX)), "-1,,32767"),
        (array(three!(Int32Array, -1, i32::MAX)), "-1,,2147483647"),
        (array(three!(Int64Array, i64::MIN, 1)), "-9223372036854775808,,1"),
        (array(three!(UInt8Array, 0, u8::MAX)), "0,,255"),
        (array(three!(UInt16Array, 0, u16::MAX)), "0,,65535"),
        (array(three!(UInt32Array, 0, u32::MAX)), "0,,4294967295"),
        (array(three!(UInt64Array, 0, u64::MAX)), "0,,18446744073709551615"),
        (array(three!(Float32Array, 0.1, f32::INFINITY)), "0.1,,inf"),
        (array(three!(Float64Array, 0.1, -2.0)), "0.1,,-2.0"),
        (array(decimals(125)), "-0.5,,1.25"),
        (array(decimals(10_i128.pow(22))), "-0.5,,100000000000000000000"),
        (array(wide.with_precision_and_scale(60, 49).unwrap()), &format!("-0.{:0>49},,10", 5)),
        (array(three!(Date32Array, -1, 1)), "1969-12-31,,1970-01-02"),
        (array(three!(Time32SecondArray, 0, 61)), "00:00:00.000,,00:01:01.000"),
        (array(three!(Time32MillisecondArray, 0, 61)), "00:00:00.000,,00:00:00.061"),
        (array(three!(Time64MicrosecondArray, 0, 61)), "00:00:00.000,,00:00:00.000061"),
        (array(three!(Time64NanosecondArray, 0, 61)), "00:00:00.000,,00:00:00.000000061"),
        (
            array(three!(TimestampSecondArray, -1, 1)),
            "1969-12-31T23:59:59.000,,1970-01-01T00:00:01.000",
        ),
        (
            array(three!(TimestampNanosecondArray, -1, 0).with_timezone("UTC")),
            "1969-12-31T23:59:59.999999999Z,,1970-01-01T00:00:00.000Z",
        ),
        (array(three!(StringArray, "007", "é")), "007,,é"),
        (array(three!(BinaryArray, &b"a"[..], b"b")), "a,,b"),
    ];
    for (values, expected) in cases {
        let batch = timed(values.clone());
        let column = Column::new("v", Schema::from(&*batch.schema()).type_of("v"));
        let cells = keys(batch.clone(), "v");
        assert_eq!(cells.join(","), expected);
        assert_eq!(keys(batch.slice(1, 2), "v"), cells[1..]);

        let mut builder = RecordBatchBuilder::new(std::slice::from_ref(&column));
        let mut encoder = Encoder::new(OutputFormat::Arrow, vec![column], &TimeZone::UTC, false);
        let mut rows = Vec::new();
        cells.iter().for_each(|cell| encoder.push(&Cell::Text(cell.as_bytes().into()), &mut rows));
        builder.push(&rows);
        assert_eq!(builder.finish().unwrap().columns(), [values]);
        assert_eq!(builder.finish().unwrap().num_rows(), 0);
    }
}

#[test]
fn other_encodings_give_the_same_values() {
    let long = "more than the twelve bytes of a view";
    let coded = |values| array(DictionaryArray::new(three!(Int8Array, 1, 0), values));
    let runs = RunArray::<Int16Type>::from_iter([Some("a"), None, Some("b"), Some("b")]);
    let cases = [
        (array(three!(LargeStringArray, "a", "b")), "a,,b"),
        (array(three!(StringViewArray, "a", long)), &format!("a,,{long}")),
        (array(three!(BinaryViewArray, &b"a"[..], b"b")), "a,,b"),
        (coded(array(StringArray::from(vec!["a", "b"]))), "b,,a"),
        (coded(array(StringArray::from(vec![None, Some("b")]))), "b,,"),
        (coded(array(StringArray::from(vec!["a", "b", "c", "d"]))), "b,,a"),
        (coded(array(Date32Array::from(vec![0, 1]))), "1970-01-02,,1970-01-01"),
        (array(DictionaryArray::<Int8Type>::from_iter([None::<&str>; 3])), ",,"),
        (array(runs), "a,,b,b"),
        (array(three!(Date64Array, -86_400_000, 0)), "1969-12-31,,1970-01-01"),
        (array(three!(DurationMillisecondArray, -5, 7)), "-5,,7"),
        (array(three!(Decimal32Array, -5, 7).with_precision_and_scale(5, 1).unwrap()), "-0.5,,0.7"),
        (
            array(three!(Decimal64Array, -5, 7).with_precision_and_scale(5, -2).unwrap()),
            "-500,,700",
        ),
        (
            array(three!(TimestampMillisecondArray, 0, 1).with_timezone("Asia/Tokyo")),
            "1970-01-01T00:00:00.000Z,,1970-01-01T00:00:00.001Z",
        ),
    ];
    for (values, expected) in cases {
        let batch = timed(values);
        let cells = keys(batch.clone(), "v");
        assert_eq!(cells.join(","), expected);
        assert_eq!(keys(batch.slice(1, cells.len() - 1), "v"), cells[1..]);
    }
}

#[test]
fn a_null_struct_has_null_fields_and_a_list_is_refused() {
    let fields = vec![Field::new("id", DataType::Int8, false)];
    let ids = array(Int8Array::from(vec![1, 2, 3]));
    let users = StructArray::new(fields.into(), vec![ids], Some(vec![true, false, true].into()));
    assert_eq!(keys(timed(array(users)), "v.id"), ["1", "", "3"]);

    let lists = timed(array(ListArray::from_iter_primitive::<Int8Type, _, _>([Some([Some(1)])])));
    assert!(open(vec![Ok(lists.clone())], "v").err().unwrap().to_string().contains("holds lists"));
    assert_eq!(keys(lists, "t").len(), 1);
}

#[test]
fn a_large_batch_is_cut_and_a_reader_goes_on_after_any_chunk() {
    let batch = timed(array(NullArray::new(300_000)));
    let open = || open(vec![Ok(batch.slice(0, 0)), Ok(batch.clone())], "v").unwrap();
    let next = |reader: &mut Reader| reader.next_chunk().unwrap().map(|it| it.decode().unwrap());
    let mut reader = open();
    let chunks = Vec::from_iter(std::iter::from_fn(|| next(&mut reader)));
    assert_eq!(chunks.len(), 3);
    let times = chunks.iter().flat_map(|(batch, _)| batch.times());
    assert!(times.copied().eq((0..300_000).map(|second| second * 1000)));

    let mut reader = open();
    assert!(reader.skip_to(chunks[1].1.end.unwrap()).unwrap());
    assert_eq!(next(&mut reader).unwrap().0.times(), chunks[2].0.times());
}

#[test]
fn a_failed_batch_and_one_of_other_types_are_errors() {
    let first = || Ok(timed(array(Int8Array::from(vec![1]))));
    let failed = open(vec![first(), Err(ArrowError::ComputeError("no".into()))], "v");
    assert!(matches!(failed, Err(Error::Arrow { source: ArrowError::ComputeError(_), .. })));
    let other = open(vec![first(), Ok(timed(array(Int16Array::from(vec![1]))))], "v");
    assert!(other.err().unwrap().to_string().contains("other columns or types"));
}
