//! State with a time to live.

use transom::checkpoint::Snapshots;
use transom::prelude::*;

use crate::Step::{Clock, Push, Watermark};
use crate::lookup::Running;
use crate::{Step, run, sum};

type Job<W> = BoxedDurable<i64, (), W, i64>;

const RUNNING: Running = Running { can_copy: true };

/// The values that `script` fires, and the keys left. Restoring after each step changes neither.
fn totals<W: Window + std::fmt::Display>(
    job: impl Fn() -> Job<W>,
    script: &[Step],
) -> (Vec<i64>, u64) {
    let [undisturbed, restored] = [false, true].map(|restores| {
        let (mut live, snapshots, mut values) = (job(), Snapshots::default(), Vec::new());
        for &step in script {
            for line in run(&mut live, &[step]) {
                let (_, value) = line.split_once('=').unwrap();
                values.push(value.split(' ').next().unwrap().parse::<i64>().unwrap());
            }
            if restores {
                let bytes = snapshots.to_vec(&mut live).unwrap();
                live = snapshots.restore(job(), [&bytes[..]]).unwrap();
            }
        }
        (values, live.count_keys().unwrap())
    });
    assert_eq!(undisturbed, restored);
    restored
}

fn tumbling(domain: TimeDomain, lateness: i64) -> Job<TimeWindow> {
    let sums = Windows::tumbling(10).allowed_lateness(lateness).final_only().reduce(sum);
    sums.process(RUNNING).key_state_ttl(domain, 20).changelog().build().unwrap().boxed_durable()
}

#[test]
fn key_state_expires_alike_however_the_watermark_moves() {
    let pushes = [Push(1, 0), Push(2, 20), Push(4, 50)];
    for (lateness, stride) in [(0, 1), (0, 7), (0, 200), (35, 1), (35, 200)] {
        let watermarks = (1..=200 / stride).map(|n| Watermark(n * stride));
        let script = Vec::from_iter(pushes.into_iter().chain(watermarks));
        assert_eq!(totals(|| tumbling(TimeDomain::Event, lateness), &script), (vec![1, 3, 4], 0));
    }
}

#[test]
fn key_state_of_event_time_windows_can_expire_by_the_clock() {
    let job = || tumbling(TimeDomain::Processing, 0);
    let script = [Push(1, 0), Watermark(900), Clock(19), Push(2, 1000), Watermark(9000), Clock(38)];
    assert_eq!(totals(job, &script), (vec![1, 3], 1));
    assert_eq!(totals(job, &[&script[..], &[Clock(39)]].concat()), (vec![1, 3], 0));
}

#[test]
fn the_time_to_live_of_a_count_window_waits_for_the_first_watermark() {
    let job = || {
        let sums = Windows::tumbling_count(1).reduce(sum).process(RUNNING);
        sums.key_state_ttl(TimeDomain::Event, 20).build().unwrap().boxed_durable()
    };
    let script =
        [Push(1, 0), Watermark(500), Watermark(519), Push(2, 0), Watermark(539), Push(4, 0)];
    assert_eq!(totals(job, &script), (vec![1, 3, 4], 1));
}

#[test]
fn a_time_to_live_must_be_positive() {
    let job = Windows::tumbling(10).reduce(sum).key_state_ttl(TimeDomain::Event, 0);
    assert_eq!(job.build().unwrap_err().to_string(), "the time to live must be positive, but is 0");
}
