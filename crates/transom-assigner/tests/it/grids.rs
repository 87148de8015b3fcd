//! Tumbling and sliding windows, against arithmetic in 128 bits.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use transom_assigner::*;
use transom_core::{ConfigError, TimeWindow};

use crate::{check_capabilities, windows};

fn by_definition(size: i64, slide: i64, offset: i64, time: i64) -> Vec<TimeWindow> {
    let [size, slide, offset, time] = [size, slide, offset, time].map(i128::from);
    let clamp = |bound: i128| bound.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    let newest = time - (time - offset).rem_euclid(slide);
    let starts = (0..).map(|n| newest - n * slide).take_while(|start| start + size > time);
    starts.map(|start| TimeWindow::new(clamp(start), clamp(start + size))).collect()
}

fn time() -> impl Strategy<Value = i64> {
    prop_oneof![-50..50i64, i64::MIN..i64::MIN + 50, i64::MAX - 50..=i64::MAX, any::<i64>()]
}

fn size_and_slide() -> impl Strategy<Value = (i64, i64)> {
    let huge = || prop_oneof![1i64 << 56..1 << 61, 1i64 << 61..=i64::MAX];
    prop_oneof![(1..30i64, 1..12i64), (huge(), huge()), (1..30i64, huge())]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn tumbling_saturates((_, size) in size_and_slide(), offset in time(), time in time()) {
        let tumbling = Tumbling::new(size)?.with_offset(offset)?;
        prop_assert_eq!(windows(&tumbling, time), by_definition(size, size, offset, time));
    }

    #[test]
    fn sliding_saturates((size, slide) in size_and_slide(), offset in time(), time in time()) {
        let sliding = Sliding::new(size, slide)?.with_offset(offset)?;
        prop_assert_eq!(windows(&sliding, time), by_definition(size, slide, offset, time));
    }

    #[test]
    fn slices_belong_to_the_windows_of_their_times(
        (size, slide) in size_and_slide(), offset in time(), time in time(),
    ) {
        check_capabilities(&Sliding::new(size, slide)?.with_offset(offset)?, time);
    }
}

#[test]
fn bad_settings_are_typed_errors() {
    let not_positive = |setting, value| Some(ConfigError::NotPositive { setting, value });
    assert_eq!(Tumbling::new(0).err(), not_positive("size", 0));
    assert_eq!(Sliding::new(-5, 1).err(), not_positive("size", -5));
    assert_eq!(Sliding::new(5, 0).err(), not_positive("slide", 0));
    assert_eq!(Session::new(-1).err(), not_positive("gap", -1));
    assert_eq!(DynamicSession::new(|gap: &i64| *gap).check(&0).err(), not_positive("gap", 0));
    let too_many = ConfigError::TooManyWindows { windows: i64::MAX, limit: Sliding::MAX_WINDOWS };
    assert_eq!(Sliding::new(i64::MAX, 1).err(), Some(too_many));
}
