use transom_checkpoint::Snapshots;
use transom_core::TimeWindow;
use transom_harness::{BackendLaws, Driver, JobLaws, Law, Scripts, Step};
use transom_operator::{Collected, Operator, Windows};
use transom_state::{HeapBackend, TreeBackend};
use transom_state_redb::DiskOptions;

use crate::aggregate_laws::sum;
use crate::flawed_backend::{Flaw, FlawedBackend};
use crate::job_laws::parity;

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

/// The operator keeps the windows of these jobs in pieces.
#[test]
fn jobs_on_disk_agree_with_the_model() {
    let disk = || DiskOptions::default().memory(1000);
    let scripts = || Scripts { steps: 40, ..Scripts::for_windows_of(10) }.of(0..100i64);
    let sessions =
        || Windows::session(6).all_or_nothing().key_by(parity).aggregate(sum().order_free());
    let laws = JobLaws::new(sessions, scripts()).on_backend(|| disk().open().unwrap());
    laws.cases(16).with_restores().assert();
    let sliding =
        || Windows::sliding(10, 4).allowed_lateness(5).key_by(parity).aggregate(sum().order_free());
    let laws = JobLaws::new(sliding, scripts()).on_backend(|| disk().open().unwrap());
    laws.cases(16).with_restores().assert();
}

#[test]
fn so_does_one_that_is_built_differently() {
    BackendLaws::new(TreeBackend::default).cases(64).assert();
}

#[test]
fn each_flaw_breaks_its_law() {
    let flaws = [
        (Flaw::EvictsWithoutWritingBack, Law::Rows),
        (Flaw::ForgetsRemovedKeys, Law::Changes),
        (Flaw::HidesARowFromForEach, Law::Rows),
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

#[test]
fn a_report_names_the_simplest_law_whichever_search_found_the_fault() {
    let laws = BackendLaws::new(|| FlawedBackend::new(Flaw::IsFullAtFourKeys));
    assert_eq!(laws.except(Law::Rows).check().unwrap_err().law, Law::Rows);
}

#[test]
fn a_report_shows_keys_as_the_backend_gets_them() {
    let laws = BackendLaws::new(|| FlawedBackend::new(Flaw::HidesARowFromForEach));
    let violation = laws.check().unwrap_err();
    assert!(violation.input[0].contains(r#""""#), "{violation}");
    let evidence = r#"afterwards, in ForEach: `for_each` should visit [""], not []"#;
    assert_eq!(violation.evidence, evidence);
}

#[test]
fn state_migrates_onto_the_disk_backend() {
    let disk = || DiskOptions::default().memory(1000);
    let old = Windows::tumbling(10).key_by(|it: &u8| *it).reduce(|a: u8, b: &u8| a + b);
    let mut old = old.build_with(disk().open().unwrap()).unwrap();
    old.push_batch(&Vec::from_iter(0..200), |_| 0, &mut Collected::default()).unwrap();
    let snapshot = Snapshots::default().to_vec(&mut old).unwrap();

    let snapshots =
        Snapshots::default().migrate("accumulator", |sum: Option<u8>| sum.map(i64::from));
    let new =
        Windows::tumbling(10).key_by(|it: &i64| (it % 1000) as u8).reduce(|a: i64, b: &i64| a + b);
    let new = snapshots.restore(new.build_with(disk().open().unwrap()).unwrap(), [&snapshot[..]]);
    Driver::new(new.unwrap())
        .run((1000..1200).map(|value| Step::Element(value, 1)))
        .finish()
        .assert_fired((0..200).map(|key| (key, TimeWindow::new(0, 10), 1000 + 2 * i64::from(key))));
}
