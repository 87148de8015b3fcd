use transom_harness::{BackendLaws, Law};
use transom_state::{HeapBackend, TreeBackend};
use transom_state_redb::DiskOptions;

use crate::flawed_backend::{Flaw, FlawedBackend};

#[test]
fn the_heap_backend_conforms() {
    BackendLaws::new(HeapBackend::default).assert();
}

#[test]
fn the_disk_backend_conforms_with_a_cache_of_a_few_keys() {
    BackendLaws::new(|| DiskOptions::default().memory(1000).open().unwrap()).cases(64).assert();
}

#[test]
fn the_disk_backend_conforms_with_a_cache_of_hundreds() {
    BackendLaws::new(|| DiskOptions::default().memory(200_000).open().unwrap()).cases(64).assert();
}

#[test]
fn so_does_one_that_is_built_differently() {
    BackendLaws::new(TreeBackend::default).cases(64).assert();
}

#[test]
fn each_flaw_breaks_its_law() {
    let flaws = [
        (Flaw::EvictsWithoutWritingBack, Law::Rows),
        (Flaw::KeepsEmptyRows, Law::EmptyRowsGo),
        (Flaw::KeepsTheFirstHint, Law::Wakes),
        (Flaw::MissesHintsAtTheLimit, Law::Wakes),
        (Flaw::WakesInKeyOrder, Law::Wakes),
        (Flaw::VisitsInHashOrder, Law::RepeatableOrder),
    ];
    for (flaw, law) in flaws {
        let laws = BackendLaws::new(|| FlawedBackend::new(flaw)).cases(128);
        assert_eq!(laws.check().map_err(|violation| violation.law), Err(law), "{flaw:?}");
    }
}
