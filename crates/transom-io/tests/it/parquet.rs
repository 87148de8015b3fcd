//! Parquet files with the mistakes of some writers.

use std::sync::Arc;

use parquet::arrow::ArrowWriter;
use parquet::file::metadata::{
    ColumnChunkMetaData, ColumnChunkMetaDataBuilder, ParquetMetaDataReader, ParquetMetaDataWriter,
};
use parquet::file::properties::WriterProperties;
use transom_io::arrow_array::{ArrayRef, RecordBatch, StringArray};

use crate::job::Job;

fn written_with(properties: WriterProperties) -> Vec<u8> {
    let column = |text| Arc::new(StringArray::from(vec![text])) as ArrayRef;
    let columns = [("t", column("2025-03-26T09:00:01Z")), ("k", column("a"))];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).and_then(|()| writer.into_inner()).unwrap()
}

/// A file of one row, with the columns `t` and `k`.
pub(crate) fn parquet() -> Vec<u8> {
    written_with(WriterProperties::default())
}

/// Gives `file` a footer in which `change` has been made to each column chunk.
fn with_chunks(
    mut file: Vec<u8>,
    change: impl Fn(&ColumnChunkMetaData, ColumnChunkMetaDataBuilder) -> ColumnChunkMetaDataBuilder,
) -> Vec<u8> {
    let bytes = bytes::Bytes::from(file.clone());
    let mut metadata =
        ParquetMetaDataReader::new().parse_and_finish(&bytes).unwrap().into_builder();
    let mut groups = metadata.take_row_groups();
    for chunk in groups[0].columns_mut() {
        *chunk = change(chunk, chunk.clone().into_builder()).build().unwrap();
    }
    file.truncate(footer_start(&file));
    ParquetMetaDataWriter::new(&mut file, &metadata.set_row_groups(groups).build())
        .finish()
        .unwrap();
    file
}

fn footer_start(file: &[u8]) -> usize {
    file.len() - 8 - u32::from_le_bytes(*file[file.len() - 8..].first_chunk().unwrap()) as usize
}

#[test]
fn a_dictionary_at_offset_zero_is_none() {
    let file = written_with(WriterProperties::builder().set_dictionary_enabled(false).build());
    let file = with_chunks(file, |_, chunk| chunk.set_dictionary_page_offset(Some(0)));
    assert_eq!(Job::of("k").rows(file), ["09:00:01|a"]);
}

#[test]
fn only_old_versions_of_parquet_mr_may_understate_a_chunk() {
    let by = |writer: &str| {
        let file = written_with(WriterProperties::builder().set_created_by(writer.into()).build());
        with_chunks(file, |old, chunk| chunk.set_total_compressed_size(old.compressed_size() - 13))
    };
    assert_eq!(Job::of("k").rows(by("parquet-mr")), ["09:00:01|a"]);
    assert_eq!(Job::of("k").rows(by("parquet-mr version 1.2.8 (build 1)")), ["09:00:01|a"]);
    Job::of("k").refuses(by("parquet-mr version 1.12.0"), "damaged");
}

#[test]
fn a_private_field_in_the_place_of_a_standard_one_is_skipped() {
    let mut file = with_chunks(parquet(), |_, chunk| chunk.set_bloom_filter_length(Some(1 << 20)));
    // In as many bytes, the integer becomes a list of one text.
    let lengths: Vec<_> = memchr::memmem::find_iter(&file, b"\x80\x80\x80\x01").collect();
    assert_eq!(lengths.len(), 2);
    for at in lengths {
        file[at - 1] = file[at - 1] & 0xf0 | 9;
        file[at..at + 4].copy_from_slice(b"\x18\x02\xff\xff");
    }
    assert_eq!(Job::of("k").rows(file), ["09:00:01|a"]);
}

#[test]
fn encrypted_columns_under_a_plain_footer_are_named_as_the_cause() {
    let mut file = parquet();
    let start = footer_start(&file);
    file[4..12].fill(0xff);
    // The footer gets field 8, an algorithm without parameters.
    file.truncate(file.len() - 9);
    file.extend(b"\x0c\x10\x1c\0\0\0");
    file.extend(((file.len() - start) as u32).to_le_bytes().iter().chain(b"PAR1"));
    Job::of("k").refuses(file, "encrypted Parquet");
}
