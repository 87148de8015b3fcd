//! The kit on the three backends that come with Transom.

use transom_bench::{Case, Heap, Load, Shape, Tree};
use transom_state_redb::DiskOptions;

#[test]
fn each_case_does_work_and_gives_one_checksum_on_all_backends() {
    let disk = DiskOptions::default().memory(100_000);
    for case in Case::ALL {
        let heap = case.measure(&Heap, 1500, 3000).unwrap();
        assert!(heap.checksum != 0 && heap.p99 <= heap.longest, "{case}: {heap:?}");
        assert_eq!(case.measure(&Tree, 1500, 3000).unwrap().checksum, heap.checksum, "{case}");
        assert_eq!(case.measure(&disk, 1500, 3000).unwrap().checksum, heap.checksum, "{case}");
        assert!(case.measure(&Heap, 0, 1).is_err());
    }
}

#[test]
fn a_load_holds_the_windows_that_it_names() {
    for shape in [Shape::Tumbling, Shape::Session] {
        let standing = Load::Standing { shape, keys: 1500, windows_per_key: 3 };
        assert_eq!(standing.measure(&Heap).unwrap().open_windows, 4500);
        let passing = Load::Passing { shape, keys: 10_000 }.measure(&Heap).unwrap();
        assert!((9000..11_000).contains(&passing.open_windows), "{passing:?}");
    }
}
