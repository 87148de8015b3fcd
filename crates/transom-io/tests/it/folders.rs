//! Folders of files, with Hive's partitions.

use tempfile::TempDir;
use transom_io::{ColumnType, Location, Schema};

use crate::job::{Job, file, write};
use crate::parquet::parquet;

const CSV: &str = "t,k\n2025-03-26T09:00:01Z,a\n";

#[test]
fn partitions_are_columns_of_every_format() {
    let lake = TempDir::new().unwrap();
    for (name, content) in [
        ("day=2025-03-25/city=S%C3%A3o Paulo%2FSP/part-0.csv", CSV.into()),
        ("day=2025-03-25/city=__HIVE_DEFAULT_PARTITION__/k=b/part-0.csv", CSV.into()),
        ("day=2025-03-26/City=a=b/part-0", br#"{"t":"2025-03-26T09:00:01Z","k":"a"}"#.to_vec()),
        ("day=2025-03-26/city=c/part-0.parquet", parquet()),
        ("day=2025-03-26/city=c/.part-0.parquet.crc", vec![0]),
        ("_temporary/0/part-0.csv", vec![0]),
        ("_SUCCESS", vec![]),
    ] {
        write(lake.path(), name, content);
    }
    let files = Location::Path(lake.path().into()).files().unwrap();
    let job = Job::of("city k day");
    assert_eq!(
        files.iter().map(|file| job.read(file).unwrap().remove(0)).collect::<Vec<_>>(),
        [
            "09:00:01|São Paulo/SP|a|2025-03-25",
            "09:00:01||a|2025-03-25",
            "09:00:01|a=b|a|2025-03-26",
            "09:00:01|c|a|2025-03-26",
        ]
    );
    assert_eq!(Schema::of_file(&files[3], &job.options).unwrap().type_of("city"), ColumnType::Text);
}

#[test]
fn a_partition_may_be_a_number_or_the_date() {
    let (_folder, location) = file("day=2025-03-26/n=7/in.csv", "clock,k\n09:00:01,1\n");
    assert_eq!(Job::of("").time("day clock").numbers("n").read(&location).unwrap(), ["09:00:01|7"]);
}

#[test]
fn a_folder_without_files_and_a_table_with_a_log_are_refused() {
    for (name, phrase) in [("_SUCCESS", "no files"), ("t/_delta_log/0.json", "Delta Lake")] {
        let (folder, _) = file(name, "");
        let error = Location::Path(folder.path().into()).files().unwrap_err();
        assert!(error.to_string().contains(phrase), "{error}");
    }
}
