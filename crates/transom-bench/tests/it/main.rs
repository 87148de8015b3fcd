//! Runs the benchmarks on the three backends that come with Transom, and on an incorrect one.

use std::borrow::Cow;
use std::convert::Infallible;

use criterion::Criterion;
use transom_bench::{AnyRow, Candidate, Case, Failure, Heap, Load, Shape, Suite, Tree};
use transom_core::{TimeDomain, Timestamp};
use transom_state::{Backend, KeyRef, StateRow, Wake};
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

/// An incorrect backend that stores nothing.
struct Forgetful;

impl<R: StateRow> Backend<u64, R> for Forgetful {
    type Error = Infallible;

    fn get<Q: KeyRef<u64> + ?Sized>(&mut self, _: &Q) -> Result<Option<&R>, Infallible> {
        Ok(None)
    }

    fn update<Q: KeyRef<u64> + ?Sized>(
        &mut self,
        key: Cow<'_, Q>,
        change: impl FnOnce(&u64, &mut R) -> Wake,
    ) -> Result<(), Infallible> {
        change(&key.into_owned(), &mut R::default());
        Ok(())
    }

    fn update_all(&mut self, _: impl FnMut(&u64, &mut R) -> Wake) -> Result<(), Infallible> {
        Ok(())
    }

    fn wake_due(
        &mut self,
        _: TimeDomain,
        _: Timestamp,
        _: impl FnMut(Timestamp, &u64, &mut R) -> Wake,
    ) -> Result<(), Infallible> {
        Ok(())
    }

    fn next_wake(&self, _: TimeDomain) -> Option<Timestamp> {
        None
    }
}

impl Candidate for Forgetful {
    fn open<R: AnyRow>(&self) -> Result<impl Backend<u64, R> + Send + 'static, Failure> {
        Ok(Self)
    }
}

#[test]
#[should_panic = "forgetful failed at uniform-updates: its results are not the heap's"]
fn a_wrong_backend_is_not_timed() {
    // In profiling mode, criterion writes no report.
    let mut criterion = Criterion::default().profile_time(Some(std::time::Duration::from_secs(1)));
    Suite::default().backend("forgetful", Forgetful).keys([100]).run_in(&mut criterion);
}
