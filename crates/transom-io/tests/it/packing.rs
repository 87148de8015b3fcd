//! Compressed inputs and outputs, and the formats that are not read.

use std::fs;
use std::io::Write;

use transom_io::{Destination, FilePosition, StartGate};

use crate::job::{Job, file};

const HEADER: &[u8] = b"t,k\n";
const ROW: &[u8] = b"2025-03-26T09:00:01Z,a\n";

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text).and_then(|()| encoder.finish()).unwrap()
}

#[test]
fn zeros_may_follow_a_gzip_member_but_nothing_else() {
    let padded = [gzip(HEADER), vec![0; 3], gzip(ROW), vec![0; 300_000]].concat();
    assert_eq!(Job::of("k").rows(&padded), ["09:00:01|a"]);
    Job::of("k").refuses([&padded, ROW].concat(), "gzip data is cut off or damaged");
}

#[test]
fn zstd_may_have_a_long_window() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(22).and_then(|()| encoder.write_all(&[HEADER, ROW].concat())).unwrap();
    let mut frame = encoder.finish().unwrap();
    // The window's descriptor has its logarithm, less 10, in the high five bits.
    assert_eq!(std::mem::replace(&mut frame[5], (30 - 10) << 3), (22 - 10) << 3);
    assert_eq!(Job::of("k").rows(frame), ["09:00:01|a"]);
}

#[test]
fn a_format_that_is_not_read_is_named() {
    for (start, name) in [
        (&b"\xfd7zXZ\0\0\x04"[..], "xz"),
        (b"BZh91AY&SY\xa5", "bzip2"),
        (b"PARE\x1c\0\0\0", "encrypted Parquet"),
        (b"PK\x03\x04", "ZIP"),
        (&gzip(&[&[b'a'; 257][..], b"ustar\0"].concat()), "tar"),
    ] {
        assert_eq!(Job::of("").refuses(start, name).hint(), None);
    }
    assert_eq!(Job::of("parent").rows("PARENT,t\na,2025-03-26"), ["00:00:00|a"]);
}

#[test]
fn a_compressed_output_is_whole_at_each_checkpoint() {
    for name in ["out.csv.gz", "out.csv.ZST"] {
        let ((_folder, location), gate) = (file(name, "old"), StartGate::default());
        let open = |at| Destination::rewindable_file(location.path(), at, &gate).unwrap();
        let mut first = open(FilePosition::default());
        first.write_all(&[HEADER, ROW].concat()).unwrap();
        let checkpoint = first.flush_position().unwrap().unwrap().position;
        assert_eq!(Job::of("k").read(&location).unwrap(), ["09:00:01|a"]);
        first.write_all(b"lost").and_then(|()| first.flush()).unwrap();
        drop(first);

        assert!(Destination::holds(location.path(), checkpoint).unwrap());
        let mut second = open(checkpoint);
        second.write_all(ROW).unwrap();
        second.commit().unwrap();
        assert_eq!(Job::of("k").read(&location).unwrap(), ["09:00:01|a"; 2]);
        assert!(!fs::read(location.path()).unwrap().starts_with(HEADER));

        Destination::file(location.path()).unwrap().commit().unwrap();
        assert!(location.size() > Some(0) && location.read_text().unwrap().is_empty());
    }
}
