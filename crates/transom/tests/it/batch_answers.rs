//! Under the strict watermark, and under `all_or_nothing`, a stream gives the batch answer on the
//! elements that were not late.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use transom::ConfigError;
use transom::aggregate::Sum;
use transom::assigner::WindowAssigner;
use transom::assigner::calendar::{Calendar, Period, SlidingCalendar, TimeZone};
use transom::assigner::{Sliding, Tumbling};
use transom::checkpoint::Snapshots;
use transom::prelude::*;
use transom::trigger::*;

use crate::Step::{Push, Watermark};
use crate::{run, sum};

#[derive(Clone, Copy, Debug)]
struct Event {
    key: u8,
    time: Timestamp,
    value: i64,
}

impl Event {
    fn is_end(&self) -> bool {
        self.value % 5 == 0
    }

    fn gap(&self) -> i64 {
        self.value % 9 + 1
    }
}

#[derive(Clone, Debug)]
struct Script {
    /// Each event, and whether a watermark follows it.
    events: Vec<(Event, bool)>,
    delay: i64,
}

fn scripts() -> impl Strategy<Value = Script> {
    let step = (0..2u8, prop_oneof![0..4i64, 0..25i64], 0..20i64, 1..100i64, any::<bool>());
    (prop::collection::vec(step, 0..40), 0..15i64).prop_map(|(steps, delay)| {
        let mut now = -30;
        let event = |(key, pause, behind, value, marks)| {
            now += pause;
            (Event { key, time: now - behind, value }, marks)
        };
        Script { events: steps.into_iter().map(event).collect(), delay }
    })
}

type Rows = BTreeMap<(u8, TimeWindow), i64>;
type Job = BoxedOperator<Event, u8, TimeWindow, i64>;

/// Runs a job and applies its output as a changelog. Returns that, and the admitted events in order.
fn stream(mut job: Job, script: &Script, lateness: i64) -> (Rows, Vec<Event>) {
    let mut disorder = Disorder::strict(script.delay, lateness).unwrap();
    let (mut out, mut admitted) = (Collected::default(), Vec::new());
    for &(event, marks) in &script.events {
        if disorder.admit(event.time) {
            admitted.push(event);
            job.push(event, event.time, &mut out).unwrap();
        }
        if marks {
            // The clock runs along, for the triggers that follow it.
            job.advance_clock(disorder.newest(), &mut out).unwrap();
            job.advance_watermark(disorder.watermark(), &mut out).unwrap();
        }
    }
    job.finish(&mut out).unwrap();
    let left = job.counters();
    assert_eq!([left.open_windows, left.timers, left.unfired, left.late, left.partly_late], [0; 5]);
    assert_eq!(TimeDomain::ALL.map(|domain| job.next_timer(domain)), [None; 2]);

    admitted.sort_by_key(|event| (event.key, event.time, event.is_end()));
    (applied(out.firings), admitted)
}

fn applied(changelog: Vec<Firing<u8, TimeWindow, i64>>) -> Rows {
    let mut rows = Rows::new();
    for Firing { key, window, value, retraction, .. } in changelog {
        if retraction {
            assert_eq!(rows.remove(&(key, window)), Some(value));
        } else {
            assert_eq!(rows.insert((key, window), value), None, "{window} stands twice");
        }
    }
    rows
}

/// Runs a job that is all or nothing, and returns what [`stream`] does. The watermark moves before
/// each event that is behind it, and otherwise only where the script says.
///
/// `is_late` gets the events that were taken, the next one, and the last moment that has closed.
fn judged(
    mut job: Job,
    script: &Script,
    lateness: i64,
    mut is_late: impl FnMut(&[Event], Event, Timestamp) -> bool,
) -> (Rows, Vec<Event>) {
    let mut disorder = Disorder::bounded(script.delay).unwrap();
    let (mut out, mut taken) = (Collected::default(), Vec::new());
    for &(event, marks) in &script.events {
        let watermark = disorder.watermark();
        if marks || event.time - 1 <= watermark {
            job.advance_watermark(watermark, &mut out).unwrap();
        }
        job.push(event, event.time, &mut out).unwrap();
        let was_late = out.late.pop().is_some();
        assert_eq!(
            was_late,
            is_late(&taken, event, watermark.saturating_sub(lateness)),
            "{event:?}"
        );
        taken.extend((!was_late).then_some(event));
        taken.sort_by_key(|event| (event.key, event.time));
        disorder.admit(event.time);
    }
    job.finish(&mut out).unwrap();
    let left = job.counters();
    assert_eq!([left.open_windows, left.timers, left.unfired, left.partly_late], [0; 4]);
    (applied(out.firings), taken)
}

/// The all-or-nothing rule for sessions, derived from the batch answers with and without the event.
/// Unlike the operator it remembers every closed session, so it computes the limit on how far a
/// session may grow backwards separately.
fn session_rule(
    gap: i64,
    answer: impl Fn(&[Event]) -> Rows,
) -> impl FnMut(&[Event], Event, Timestamp) -> bool {
    let mut bounds = BTreeMap::new();
    move |taken, event, closed_up_to| {
        let of_key = |events: &[Event]| {
            Vec::from_iter(answer(events).into_keys().filter(|it| it.0 == event.key).map(|it| it.1))
        };
        let is_closed = |session: &TimeWindow| session.max_timestamp() <= closed_up_to;
        let (closed, open): (Vec<_>, Vec<_>) = of_key(taken).into_iter().partition(is_closed);
        let first_start = open.first().map_or(i64::MAX, |first| first.start);
        let mut with_event = [taken, &[event]].concat();
        with_event.sort_by_key(|event| (event.key, event.time));
        let own = of_key(&with_event).into_iter().rfind(|it| it.start <= event.time).unwrap();

        let bound: &mut i64 = bounds.entry(event.key).or_insert(i64::MIN);
        let new_bound = (*bound).max(first_start.min(closed_up_to).saturating_sub(2 * gap));
        let reaches_back = closed.iter().any(|it| event.time <= it.end) || event.time <= new_bound;
        let is_late = is_closed(&own) || (event.time < first_start && reaches_back);
        if !is_late && event.time - 1 <= closed_up_to {
            *bound = new_bound;
        }
        is_late
    }
}

fn grouped(events: &[Event], assigner: &impl WindowAssigner<Event, Window = TimeWindow>) -> Rows {
    let mut rows = Rows::new();
    for event in events {
        let add = |window| *rows.entry((event.key, window)).or_default() += event.value;
        assigner.assign_windows(event, event.time, add);
    }
    rows
}

/// Splits sorted events into sessions. `end` gives a session's new end if the event joins it.
fn split(
    events: &[Event],
    end: impl Fn(Option<(TimeWindow, &Event)>, &Event) -> Option<i64>,
) -> Rows {
    let mut sessions = Vec::<(&Event, TimeWindow, i64)>::new();
    for event in events {
        let open = sessions.last_mut().filter(|(previous, ..)| previous.key == event.key);
        if let Some((previous, window, total)) = open
            && let Some(end) = end(Some((*window, previous)), event)
        {
            (*previous, window.end, *total) = (event, end, *total + event.value);
        } else {
            sessions.push((
                event,
                TimeWindow::new(event.time, end(None, event).unwrap()),
                event.value,
            ));
        }
    }
    sessions.into_iter().map(|(event, window, total)| ((event.key, window), total)).collect()
}

fn sessions(events: &[Event], gap: impl Fn(&Event) -> i64) -> Rows {
    split(events, |open, event| match open {
        Some((open, _)) => (event.time <= open.end).then(|| open.end.max(event.time + gap(event))),
        None => Some(event.time + gap(event)),
    })
}

/// Builds a job that sums by key, with these extra calls on the [`transom::Job`].
macro_rules! job {
    ($windows:expr $(, $method:ident)*) => {
        $windows
            .key_by(|event: &Event| event.key)
            .aggregate(Sum.of(|event: &Event| event.value))
            .apply(|_, _, total| total.unwrap())
            $(.$method())*
            .build()?
            .boxed()
    };
}

fn updating_triggers() -> Result<[DynTrigger<Event>; 4], ConfigError> {
    let count = |count| CountTrigger::new(count).map(DynTrigger::Count);
    let ticks = DynTrigger::ContinuousEventTime(ContinuousEventTimeTrigger::new(3)?);
    let timeout = ProcessingTimeoutTrigger::new(DynTrigger::Never(NeverTrigger), 4)?;
    let timeout = DynTrigger::ProcessingTimeout(Box::new(timeout));
    let at_end = DynTrigger::EventTime(EventTimeTrigger);
    Ok([
        at_end.clone(),
        DynTrigger::AtWatermark(Box::new(AtWatermark::new().early(ticks).late(count(2)?))),
        DynTrigger::AnyOf(Box::new(AnyOf(count(3)?, timeout))),
        DynTrigger::AllOf(Box::new(AllOf(count(2)?, at_end))),
    ])
}

/// Checks that the final rows, and the changelog under each trigger, are `$answer` of the events.
macro_rules! check {
    ($script:expr, $lateness:expr, $windows:expr, $answer:expr) => {{
        let windows = || $windows.allowed_lateness($lateness);
        let (rows, events) = stream(job!(windows().final_only()), &$script, $lateness);
        prop_assert_eq!(&rows, &$answer(&events));
        for trigger in updating_triggers()? {
            let (applied, _) =
                stream(job!(windows().trigger(trigger), changelog), &$script, $lateness);
            prop_assert_eq!(&applied, &rows);
        }
    }};
}

#[test]
fn a_closed_session_is_remembered_across_a_restore() {
    fn check<O>(job: impl Fn() -> O)
    where
        O: Durable + Operator<Element = i64, Key = (), Window = TimeWindow, Output = i64>,
    {
        let mut before = job();
        run(&mut before, &[Push(1, 0), Watermark(15)]);
        let snapshot = Snapshots::default().to_vec(&mut before).unwrap();
        let mut after = Snapshots::default().restore(job(), [&*snapshot]).unwrap();
        assert_eq!(run(&mut after, &[Push(2, 8), Push(3, 12)]), ["0: late 2"]);
    }
    check(|| Windows::session(10).all_or_nothing().reduce(sum).build().unwrap());
    check(|| Windows::session(10).max_length(50).all_or_nothing().reduce(sum).build().unwrap());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn tumbling(script in scripts(), lateness in 0..8i64, size in 1..12i64) {
        let tumbling = Tumbling::new(size)?;
        check!(script, lateness, Windows::new(tumbling), |events| grouped(events, &tumbling));
    }

    #[test]
    fn sliding(script in scripts(), lateness in 0..8i64, size in 1..25i64, slide in 1..8i64) {
        let sliding = Sliding::new(size, slide)?;
        check!(script, lateness, Windows::new(sliding), |events| grouped(events, &sliding));
    }

    #[test]
    fn session(script in scripts(), lateness in 0..8i64, gap in 1..12i64) {
        check!(script, lateness, Windows::session(gap), |events| sessions(events, |_| gap));
    }

    #[test]
    fn dynamic_session(script in scripts(), lateness in 0..8i64) {
        let windows = || Windows::dynamic_session(Event::gap);
        check!(script, lateness, windows(), |events| sessions(events, Event::gap));
    }

    #[test]
    fn bounded_session(script in scripts(), gap in 1..12i64, length in 1..30i64) {
        let answer = |events: &[Event]| {
            split(events, |open, event| {
                let start = open.map_or(event.time, |(window, _)| window.start);
                let end = (start + length).min(event.time + if event.is_end() { 1 } else { gap });
                let joins = open.is_none_or(|(window, previous)| match previous.is_end() {
                    true => event.time == previous.time,
                    false => event.time <= window.end && event.time < start + length,
                });
                joins.then_some(end)
            })
        };
        check!(script, 0, Windows::session(gap).max_length(length).ended_by(Event::is_end), answer);
    }

    #[test]
    fn all_or_nothing_sliding(script in scripts(), lateness in 0..8i64, slide in 1..8i64, more in 0..20i64, bound in 1..30i64) {
        let sliding = Sliding::new(slide + more, slide)?;
        let is_late = |_: &[Event], event, closed_up_to| {
            grouped(&[event], &sliding).keys().any(|(_, it)| it.max_timestamp() <= closed_up_to)
        };
        let windows = || Windows::new(sliding).all_or_nothing().allowed_lateness(lateness);
        for job in [job!(windows().final_only()), job!(windows(), changelog)] {
            let (rows, events) = judged(job, &script, lateness, is_late);
            prop_assert_eq!(rows, grouped(&events, &sliding));
        }
        let (rows, events) = judged(job!(windows().fill_empty(bound), changelog), &script, lateness, is_late);
        let zeros = events.iter().flat_map(|&event| {
            (event.time..event.time + bound).map(move |time| Event { time, value: 0, ..event })
        });
        prop_assert_eq!(rows, grouped(&Vec::from_iter(zeros.chain(events.iter().copied())), &sliding));
    }

    #[test]
    fn all_or_nothing_session(script in scripts(), lateness in 0..8i64, gap in 1..12i64) {
        let answer = |events: &[Event]| sessions(events, |_| gap);
        let windows = || Windows::session(gap).all_or_nothing().allowed_lateness(lateness);
        for job in [job!(windows().final_only()), job!(windows(), changelog)] {
            let (rows, events) = judged(job, &script, lateness, session_rule(gap, answer));
            prop_assert_eq!(rows, answer(&events));
        }
    }

    #[test]
    fn all_or_nothing_bounded_session(script in scripts(), gap in 1..12i64, length in 1..30i64) {
        let answer = |events: &[Event]| {
            split(events, |open, event| {
                let start = open.map_or(event.time, |(window, _)| window.start);
                let joins = open.is_none_or(|(it, _)| event.time <= it.end && event.time < start + length);
                joins.then_some((start + length).min(event.time + gap))
            })
        };
        let job = job!(Windows::session(gap).max_length(length).all_or_nothing());
        let (rows, events) = judged(job, &script, 0, session_rule(gap, answer));
        prop_assert_eq!(rows, answer(&events));
    }

    #[test]
    fn calendar(mut script in scripts(), slide in 1..4i64, fall: bool) {
        // A unit of the script is half an hour, around a change of the clock in New York.
        const UNIT: i64 = 1_800_000;
        let change = if fall { 1_730_613_600_000 } else { 1_710_054_000_000 };
        script.events.iter_mut().for_each(|(event, _)| event.time = change + event.time * UNIT);
        script.delay *= UNIT;
        let (zone, slide) = (TimeZone::get("America/New_York").unwrap(), Period::Millis(slide * 2 * UNIT));

        let days = Calendar::tumbling(Period::Days(1), zone.clone())?;
        let (rows, events) = stream(job!(Windows::new(days.clone())), &script, 0);
        prop_assert_eq!(rows, grouped(&events, &days));
        for size in [Period::Days(1), Period::Millis(12 * UNIT)] {
            let sliding = SlidingCalendar::new(size, slide, zone.clone())?;
            let (rows, events) = stream(job!(Windows::new(sliding.clone())), &script, 0);
            prop_assert_eq!(rows, grouped(&events, &sliding));
        }
    }

    #[test]
    fn filled(script in scripts(), size in 1..12i64, slide in 1..6i64, bound in 1..30i64, lateness in 0..20i64) {
        let (sliding, hopping) = (Sliding::new(size.max(slide), slide)?, Sliding::new(size, slide)?);
        let filled = |sliding, events: &[Event], until: &dyn Fn(&Event) -> Timestamp| {
            let zeros = events.iter().flat_map(|&event| {
                (event.time..until(&event)).map(move |time| Event { time, value: 0, ..event })
            });
            grouped(&Vec::from_iter(zeros.chain(events.iter().copied())), sliding)
        };
        let (rows, events) = stream(job!(Windows::new(hopping).fill_empty(bound).allowed_lateness(lateness), changelog), &script, lateness);
        prop_assert_eq!(rows, filled(&hopping, &events, &|event| event.time + bound));

        let unmarked = Script { delay: 1000, ..script };
        let (rows, events) = stream(job!(Windows::new(sliding).fill_gaps()), &unmarked, 0);
        let last = |of: &Event| events.iter().rfind(|event| event.key == of.key).unwrap().time;
        prop_assert_eq!(rows, filled(&sliding, &events, &last));
    }
}
