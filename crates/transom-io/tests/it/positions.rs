//! A reader that skips to a chunk's position gives the chunks that followed it.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use jiff::tz::TimeZone;
use transom_io::{
    Cell, Column, ColumnType, Destination, Encoder, FilePosition, Input, Location, OutputFormat,
    ReadOptions, Reader, RowWriter, Selection,
};

fn open(path: &Path) -> Reader {
    let options =
        ReadOptions { keep_positions: true, small_chunks: true, ..ReadOptions::default() };
    let selection = Selection { time: Some("t".to_owned()), ..Selection::default() };
    let input =
        Input::open(&Location::Path(path.to_owned()), &options, &selection, &Arc::default());
    input.unwrap().into_reader().unwrap()
}

/// Each chunk's times and position.
fn chunks(mut reader: Reader) -> Vec<(Vec<i64>, FilePosition)> {
    let chunks = std::iter::from_fn(|| reader.next_chunk().unwrap());
    let decoded = chunks.map(|chunk| chunk.decode().unwrap());
    decoded.map(|(batch, metadata)| (batch.times().to_vec(), metadata.end.unwrap())).collect()
}

#[track_caller]
fn check(path: &Path) {
    let all = chunks(open(path));
    assert!(all.len() > 1);
    for (i, &(_, position)) in all.iter().enumerate() {
        let mut reader = open(path);
        assert!(reader.skip_to(position).unwrap());
        assert!(chunks(reader) == all[i + 1..], "after chunk {i}");
        assert!(
            !open(path).skip_to(FilePosition { checksum: !position.checksum, ..position }).unwrap()
        );
    }
    let (_, end) = all[all.len() - 1];
    assert!(!open(path).skip_to(FilePosition { offset: end.offset + 1, ..end }).unwrap());
}

#[test]
fn text_goes_on_from_any_mark() {
    let rows = |row: fn(i64, String) -> String| {
        String::from_iter((0..600).map(|i| row(1_700_000_000_000 + i, "é".repeat(500))))
    };
    let csv = "Title\r\nt,k\r\n".to_owned() + &rows(|t, k| format!("{t},\"{k}\r\n\"\r\n"));
    let array = rows(|t, k| format!(",{{\"t\":{t},\n\"k\":\"{k}\"}}")).replacen(',', "[", 1) + "]";
    let utf16 = format!("\u{feff}{csv}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    for bytes in [csv.trim_end().as_bytes().to_vec(), array.into_bytes(), utf16] {
        fs::write(&file, bytes).unwrap();
        check(file.path());
    }
}

#[test]
fn parquet_goes_on_from_any_mark() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rows");
    let columns = vec![Column::new("t", ColumnType::INSTANT)];
    let mut encoder = Encoder::new(OutputFormat::Parquet, columns, &TimeZone::UTC, false);
    let mut writer = RowWriter::new(&encoder, Destination::file(&path).unwrap());
    for time in 0..70_000 {
        let mut row = Vec::new();
        encoder.push(&Cell::Time(time), &mut row);
        writer.write(&row).unwrap();
    }
    writer.finish().unwrap().commit().unwrap();
    check(&path);
}
