use transom::ConfigError;
use transom::prelude::*;
use transom::watermark::{AheadGuard, Partitions, Verdict};

#[test]
fn bounded_disorder_admits_all_and_trails_as_in_flink() -> Result<(), ConfigError> {
    let mut input = Disorder::bounded(10)?;
    assert_eq!(input.watermark(), Timestamp::MIN);
    assert!(input.admit(100) && input.admit(Timestamp::MIN));
    assert_eq!(input.watermark(), 89);
    Ok(())
}

#[test]
fn an_idle_input_catches_up_with_the_job() -> Result<(), ConfigError> {
    let mut input = Disorder::strict(10, 5)?;
    input.admit(0);
    input.catch_up(100);
    assert_eq!((input.watermark(), input.admit(96), input.admit(97)), (100, false, true));
    Ok(())
}

#[test]
fn a_partition_that_has_not_spoken_holds_the_watermark() {
    let mut inputs = Partitions::new(3, 0);
    inputs.heard(0, 25, 0);
    inputs.heard(2, 12, 0);
    assert_eq!((inputs.watermark(9999), inputs.held_back_by()), (Timestamp::MIN, Some(1)));
    inputs.end(1);
    assert_eq!((inputs.watermark(9999), inputs.held_back_by()), (12, Some(2)));
    inputs.end(0);
    inputs.end(2);
    assert_eq!(inputs.watermark(9999), Timestamp::MAX);
}

#[test]
fn the_order_of_going_idle_does_not_matter() {
    for order in [[0, 1], [1, 0]] {
        let mut inputs = Partitions::new(2, 0);
        inputs.heard(0, 25, 0);
        inputs.heard(1, 12, 0);
        let marks = order.map(|partition| {
            inputs.mark_idle(partition);
            inputs.watermark(0)
        });
        assert_eq!(marks[1], 25);
        inputs.heard(1, 13, 0);
        assert_eq!(
            (inputs.watermark(0), inputs.held_back_by()),
            (25, Some(1)),
            "it never goes back"
        );
    }
}

#[test]
fn quiet_inputs_move_on_with_the_clock() -> Result<(), ConfigError> {
    let mut inputs = Partitions::new(2, 0).advance_when_quiet(100)?;
    assert_eq!((inputs.watermark(5000), inputs.next_check(50)), (Timestamp::MIN, None));
    inputs.heard(0, 20, 5000);
    inputs.heard(1, 30, 5050);
    assert_eq!((inputs.next_check(40), inputs.next_check(500)), (Some(5150), Some(5520)));
    assert_eq!([5149, 5150, 5520].map(|now| inputs.watermark(now)), [20, 130, 500]);
    Ok(())
}

#[test]
fn the_guard_tells_outliers_from_gaps() -> Result<(), ConfigError> {
    let sort = |times: &[i64]| -> Result<_, ConfigError> {
        let (mut guard, mut plausible, mut outliers) = (AheadGuard::new(10)?, vec![], vec![]);
        for &time in times {
            guard.offer((), time, |(), time, verdict| match verdict {
                Verdict::Plausible => plausible.push(time),
                Verdict::Outlier => outliers.push(time),
            });
        }
        Ok((plausible, outliers, guard.finish().map(|((), time)| time)))
    };
    assert_eq!(sort(&[0, 5, 900, 6])?, (vec![0, 5, 6], vec![900], None));
    assert_eq!(sort(&[0, 5, 900, 895, 1000])?, (vec![0, 5, 900, 895], vec![], Some(1000)));
    assert_eq!(sort(&[900, 0, 5])?, (vec![0, 5], vec![900], None), "the very first");
    assert_eq!(sort(&[0, 1, 900, 50, 51])?, (vec![0, 1, 50, 51], vec![900], None), "then a gap");
    Ok(())
}
