//! The promises about order and lateness, held against sorting and splitting.

use std::collections::BTreeMap;

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::Folder;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Event {
    time: i64,
    key: u8,
    value: i64,
}

#[derive(Clone, Copy, Debug)]
enum Shape {
    Slide { size: i64, every: i64 },
    Session { gap: i64, cap: Option<i64> },
}

impl Shape {
    fn command(self) -> String {
        let windows = match self {
            Self::Slide { size, every } if size == every => format!("tumble {size}ms"),
            Self::Slide { size, every } => format!("slide {size}ms --every {every}ms"),
            Self::Session { gap, cap: None } => format!("session {gap}ms"),
            Self::Session { gap, cap: Some(cap) } => {
                format!("session {gap}ms --max-length {cap}ms")
            }
        };
        windows + " -k k -t t --time-unit ms -a count -a sum(v) -a max(v)"
    }

    fn answer(self, events: &[Event]) -> String {
        let mut events = events.to_vec();
        events.sort_by_key(|event| (event.key, event.time));
        // The values of each window, by its end, key and start.
        let mut windows = BTreeMap::<_, Vec<i64>>::new();
        let mut rest = &events[..];
        while let Some(&Event { time, key, value }) = rest.first() {
            let mut taken = 1;
            match self {
                Self::Slide { size, every } => {
                    for start in (time - size + 1..=time).filter(|start| start % every == 0) {
                        windows.entry((start + size, key, start)).or_default().push(value);
                    }
                }
                Self::Session { gap, cap } => {
                    let limit = cap.map_or(i64::MAX, |cap| time + cap);
                    let joins = |pair: &&[Event]| {
                        pair[1].key == key
                            && pair[1].time <= pair[0].time + gap
                            && pair[1].time < limit
                    };
                    taken += rest.windows(2).take_while(joins).count();
                    let values = rest[..taken].iter().map(|event| event.value).collect();
                    windows.insert((limit.min(rest[taken - 1].time + gap), key, time), values);
                }
            }
            rest = &rest[taken..];
        }
        let time = |time| format!("{:.3}", Timestamp::from_millisecond(time).unwrap());
        let row = |((end, key, start), values): (_, Vec<i64>)| {
            let (sum, max) = (values.iter().sum::<i64>(), values.iter().max().unwrap());
            format!("{key:03},{},{},{},{sum},{max}\n", time(start), time(end), values.len())
        };
        "k,window_start,window_end,count,sum_v,max_v\n".to_owned()
            + &windows.into_iter().map(row).collect::<String>()
    }
}

/// Writes a file for each of `inputs`, with rows wide enough that a file is several chunks.
fn folder(inputs: &[Vec<Event>]) -> (Folder, String) {
    let padding = "x".repeat(6000);
    let line = |Event { time, key, value }: &Event| {
        format!("{time},{key:03},{value},\"{padding}\n\"\"\"\n")
    };
    let names: Vec<_> = (0..inputs.len()).map(|i| format!("{i}.csv")).collect();
    let add = |folder: Folder, (name, events): (&String, &Vec<Event>)| {
        folder.and(name, "t,k,v,note\n".to_owned() + &events.iter().map(line).collect::<String>())
    };
    (names.iter().zip(inputs).fold(Folder::new(), add), names.join(" "))
}

/// Each row is up to `disorder` behind its place.
fn inputs(disorder: i64) -> impl Strategy<Value = Vec<Vec<Event>>> {
    let input = prop::collection::vec((0..6_i64, 0..=disorder, 0..5_u8, -99..99_i64), 0..200)
        .prop_map(|rows| {
            let event = |now: &mut i64, (step, behind, key, value)| {
                *now += step;
                Some(Event { time: *now - behind, key, value })
            };
            rows.into_iter().scan(-50, event).collect()
        });
    prop::collection::vec(input, 1..4)
}

fn shapes() -> impl Strategy<Value = Shape> {
    prop_oneof![
        (1..40_i64).prop_map(|size| Shape::Slide { size, every: size }),
        (1..40_i64, 1..20_i64).prop_map(|(size, every)| Shape::Slide { size, every }),
        (1..20_i64, prop::option::of(1..60_i64)).prop_map(|(gap, cap)| Shape::Session { gap, cap }),
    ]
}

/// The rows of `inputs` that are not in the file `late`, once that has been held to the rule for
/// late rows. Windows close when they are `delay` behind the newest row.
fn not_late(shape: Shape, inputs: &[Vec<Event>], delay: i64, late: &str) -> Vec<Event> {
    let event = |line: &str| {
        let [time, key, value, _] = line.split(',').collect::<Vec<_>>()[..] else { return None };
        Some(Event { time: time.parse().ok()?, key: key.parse().ok()?, value: value.parse().ok()? })
    };
    let mut late: Vec<_> = late.lines().filter_map(event).collect();
    let mut kept = Vec::new();
    for events in inputs {
        let mut newest = i64::MIN;
        for event in events {
            newest = newest.max(event.time);
            let at = late.iter().position(|it| it == event);
            let is_late = match shape {
                Shape::Slide { size, every } => (event.time - size + 1..=event.time)
                    .find(|start| start % every == 0)
                    .is_some_and(|start| start + size <= newest - delay),
                // The library's tests have the exact rule, which depends on the key's sessions.
                Shape::Session { .. } => event.time < newest - delay && at.is_some(),
            };
            if is_late {
                _ = late.swap_remove(at.expect("a late row is missing"))
            } else {
                kept.push(*event)
            }
        }
    }
    assert_eq!(late, [], "these rows are not late");
    kept
}

/// The rows that stand once a changelog has been applied.
fn applied(changelog: &str) -> Vec<&str> {
    let mut rows = Vec::new();
    for line in changelog.lines().skip(1) {
        match line.rsplit_once(',').unwrap() {
            (row, "+") => rows.push(row),
            (row, _) => {
                _ = rows.swap_remove(rows.iter().position(|known| *known == row).unwrap());
            }
        }
    }
    rows.sort_unstable();
    rows
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        max_shrink_iters: 200,
        rng_seed: RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_row_is_lost_in_any_order(shape in shapes(), mut inputs in inputs(400), workers in 1..5) {
        inputs[0].sort_by_key(|event| -event.time);
        let (folder, names) = folder(&inputs);
        let output = folder.run(&format!("{} {names} --workers {workers}", shape.command())).ok();
        prop_assert_eq!(output, shape.answer(&inputs.concat()));
    }

    #[test]
    fn a_delay_gives_the_answer_on_the_rows_that_are_not_late(
        shape in shapes(), inputs in inputs(30), delay in 0..20_i64, lateness in 0..10_i64, workers in 1..5,
    ) {
        let (folder, names) = folder(&inputs);
        let run = folder.run(&format!(
            "{} {names} --max-delay {delay}ms --allowed-lateness {lateness}ms --workers {workers} --late late",
            shape.command()
        ));
        let kept = not_late(shape, &inputs, delay + lateness, &folder.read("late"));
        let (read, late) = (inputs.concat().len(), inputs.concat().len() - kept.len());
        let run = run.says(0, &[&format!(" {read} rows read"), &format!(" {late} late")]);
        prop_assert_eq!(run.out, shape.answer(&kept));
    }

    #[test]
    fn a_changelog_adds_up_to_that_answer_on_any_workers(
        shape in shapes(), inputs in inputs(30), delay in 0..20_i64, lateness in 0..10_i64,
        early in prop::sample::select(&["", "--early-count 2", "--early-every 7ms", "--early-count 3 --early-every 5ms"]),
    ) {
        let lateness = if matches!(shape, Shape::Session { cap: Some(_), .. }) { 0 } else { lateness };
        let (folder, names) = folder(&inputs);
        let command = format!(
            "{} {names} --max-delay {delay}ms --allowed-lateness {lateness}ms {early} --emit changelog --late late",
            shape.command()
        );
        let changelog = folder.run(&format!("{command} --workers 1")).ok();
        let late = folder.read("late");
        prop_assert_eq!(&folder.run(&format!("{command} --workers 3")).ok(), &changelog);
        prop_assert!(folder.read("late") == late);
        let kept = not_late(shape, &inputs, delay + lateness, &late);
        let answer = shape.answer(&kept);
        let mut answer: Vec<_> = answer.lines().skip(1).collect();
        answer.sort_unstable();
        prop_assert_eq!(applied(&changelog), answer);
    }
}

#[test]
fn output_far_larger_than_a_block_stays_in_order() {
    let events =
        Vec::from_iter((0..7).map(|key| Event { time: i64::from(key) * 900, key, value: 1 }));
    let shape = Shape::Slide { size: 12_000, every: 1 };
    let (folder, names) = folder(std::slice::from_ref(&events));
    assert!(
        folder.run(&format!("{} {names} --workers 3", shape.command())).ok()
            == shape.answer(&events)
    );
}

#[test]
fn floats_sketches_and_counts_are_the_same_on_any_workers() {
    let mut rng = fastrand::Rng::with_seed(1);
    let row = |i: i64| {
        format!("{},{},{}\n", 1_700_000_000 + i / 100 - rng.i64(0..9), rng.u8(..9), rng.f64())
    };
    let folder = Folder::with("t,k,v\n".to_owned() + &(0..30_000).map(row).collect::<String>());
    for windows in ["slide 2m --every 30s --max-delay 9s", "count 700"] {
        let command = format!(
            "{windows} in -k k -t t -a avg(v) -a stddev(v) -a quantile(v,0.9) -a approx_distinct(v) -a last(v)"
        );
        assert_eq!(
            folder.run(&format!("{command} --workers 4")).ok(),
            folder.run(&format!("{command} --workers 1")).ok()
        );
    }
}
