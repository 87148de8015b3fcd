use std::collections::{BTreeMap, BTreeSet};

use transom::checkpoint::{SnapshotError, Snapshots};
use transom::prelude::*;
use transom::process::{Moment, Process, ProcessContext, ProcessFunction};
use transom::{Error, PerDomain, TimeDomain::*};

use super::{Input, Key, Step, Store, assert_same, build_on, run, scripts};

/// What a call saw: 0 for an element, or 1 and 2 for a timer of each domain; the time of that
/// element or timer; and the key's state, or -1.
pub(super) type Seen = [i64; 3];

/// Whether to set or delete a timer, and which.
type Order = (bool, TimeDomain, Timestamp);

/// Changes its state and timers as each element says, and as its state says in a timer.
/// `benches/peers/flink/src/Scripts.java` has the same function.
pub(super) struct Scripted;

impl Scripted {
    fn element(
        &(_, kind, amount, time): &Input,
        state: &mut Option<i64>,
        clock: i64,
    ) -> Option<Order> {
        match kind {
            0 => *state = Some(state.unwrap_or(0) + amount.abs()),
            1 => *state = (amount > 0).then_some(amount),
            2 | 4 => return Some((kind == 2, Event, time + amount)),
            _ => return Some((kind == 3, Processing, clock + amount)),
        }
        None
    }

    fn timer(time: Timestamp, state: &mut Option<i64>) -> Option<Order> {
        let old = state.take().filter(|old| old % 4 != 0)?;
        *state = Some(old + 1);
        Some((true, if old % 8 < 5 { Event } else { Processing }, time + old % 7 - 2))
    }

    fn obey(order: Option<Order>, ctx: &mut ProcessContext<Key, Seen>) {
        match order {
            Some((true, domain, time)) => ctx.register_timer(domain, time),
            Some((false, domain, time)) => ctx.delete_timer(domain, time),
            None => {}
        }
    }
}

impl ProcessFunction<Key> for Scripted {
    type Element = Input;
    type State = i64;
    type Output = Seen;

    const FINITE_TIMERS: bool = true;

    fn on_element(
        &mut self,
        input: &Input,
        state: &mut Option<i64>,
        ctx: &mut ProcessContext<Key, Seen>,
    ) {
        ctx.emit(&[0, ctx.timestamp(), state.unwrap_or(-1)]);
        Self::obey(Self::element(input, state, ctx.current_processing_time()), ctx);
    }

    fn on_timer(
        &mut self,
        domain: TimeDomain,
        time: Timestamp,
        state: &mut Option<i64>,
        ctx: &mut ProcessContext<Key, Seen>,
    ) {
        ctx.emit(&[1 + domain as i64, time, state.unwrap_or(-1)]);
        Self::obey(Self::timer(time, state), ctx);
    }

    fn current_result(
        &self,
        _: &Key,
        state: &i64,
        mut emit: impl FnMut(&Seen),
    ) -> Result<(), Error> {
        emit(&[*state; 3]);
        Ok(())
    }
}

pub(super) fn scripted(store: Store) -> BoxedDurable<Input, Key, Moment, Seen> {
    build_on!(store, Process::new(Scripted).key_by(|input| input.0))
}

/// One set of all timers, which is searched for each.
#[derive(Default)]
struct Model {
    states: BTreeMap<Key, Option<i64>>,
    timers: BTreeSet<(TimeDomain, Timestamp, Key)>,
    seen: Vec<(Key, Seen)>,
}

impl Model {
    fn call(
        &mut self,
        key: Key,
        cause: [i64; 2],
        call: impl Fn(&mut Option<i64>) -> Option<Order>,
    ) {
        let state = self.states.entry(key).or_default();
        self.seen.push((key, [cause[0], cause[1], state.unwrap_or(-1)]));
        match call(state) {
            Some((true, domain, time)) => self.timers.insert((domain, time, key)),
            Some((false, domain, time)) => self.timers.remove(&(domain, time, key)),
            None => false,
        };
    }

    fn advance(&mut self, domain: TimeDomain, now: Timestamp) {
        while let Some(&due) = self.timers.iter().find(|it| it.0 == domain && it.1 <= now) {
            self.timers.remove(&due);
            self.call(due.2, [1 + domain as i64, due.1], |state| Scripted::timer(due.1, state));
        }
    }

    /// Each step's firings, by key.
    fn run(&mut self, script: &[Step]) -> Vec<Vec<Firing<Key, Moment, Seen>>> {
        let mut now = PerDomain { event: Timestamp::MIN, processing: 0 };
        let mut firings_of = |step: &Step| {
            let first_open = now.event + 1;
            match *step {
                Step::Push(ref inputs) => inputs.iter().for_each(|input| {
                    self.call(input.0, [0, input.3], |it| {
                        Scripted::element(input, it, now.processing)
                    });
                }),
                Step::Advance(domain, time) => {
                    now[domain] = time;
                    self.advance(domain, time);
                }
                Step::Restore => {}
                Step::Finish => {
                    while !self.timers.is_empty() {
                        TimeDomain::ALL.into_iter().for_each(|it| self.advance(it, Timestamp::MAX));
                    }
                }
            }
            self.seen.sort_by_key(|it| it.0);
            Vec::from_iter(self.seen.drain(..).map(|(key, value @ [cause, time, _])| {
                let time = if cause == 2 { first_open } else { time };
                let timing = if time < first_open { Timing::Late } else { Timing::OnTime };
                let window = Moment(time.max(first_open));
                Firing { key, window, value, timing, index: 0, retraction: false }
            }))
        };
        script.iter().map(&mut firings_of).collect()
    }
}

#[test]
fn it_agrees_with_the_model() {
    for script in scripts(1, 300) {
        let (outputs, operator) = run(&scripted, &script);
        let mut got = Vec::from_iter(outputs.into_iter().map(|out| out.firings));
        got.iter_mut().for_each(|firings| firings.sort_by_key(|firing| firing.key));
        assert_same(&script, &got, &Model::default().run(&script));
        let counters = operator.counters();
        assert_eq!((counters.firings, counters.timers), (got.concat().len() as u64, 0));
    }
}

#[test]
fn timers_run_in_time_order_across_keys() {
    let timers = [(0, 5), (1, 7), (0, 9), (1, 3)].map(|(key, time)| (key, 2, 0, time));
    let (outputs, _) = run(&scripted, &[Step::Push(timers.into()), Step::Advance(Event, 10)]);
    assert!(outputs[1].firings.iter().map(|firing| firing.window.0).eq([3, 5, 7, 9]));
}

#[test]
fn a_tick_leaves_the_timers_of_its_own_millisecond() {
    let (mut operator, mut out) = (scripted(Store::Heap), Collected::default());
    operator.push((0, 3, 5, 0), 0, &mut out).unwrap();
    operator.tick(5, &mut out).unwrap();
    assert_eq!((out.firings.len(), operator.next_tick()), (1, Some(6)));
    operator.tick(6, &mut out).unwrap();
    assert_eq!(out.firings[1].value, [2, 5, -1]);
}

/// Emits every 10 ms in both domains, for ever.
pub(super) struct Periodic;

impl ProcessFunction<()> for Periodic {
    type Element = ();
    type State = String;
    type Output = ();

    fn on_element(&mut self, (): &(), _: &mut Option<String>, ctx: &mut ProcessContext<(), ()>) {
        TimeDomain::ALL.into_iter().for_each(|domain| ctx.register_timer(domain, 10));
    }

    fn on_timer(
        &mut self,
        domain: TimeDomain,
        time: Timestamp,
        _: &mut Option<String>,
        ctx: &mut ProcessContext<(), ()>,
    ) {
        ctx.emit(&());
        ctx.register_timer(domain, time + 10);
    }
}

#[test]
fn periodic_timers_stop_at_the_end_of_input() {
    let (mut operator, mut out) = (Process::new(Periodic).build().unwrap(), Collected::default());
    operator.push((), 0, &mut out).unwrap();
    operator.advance_watermark(25, &mut out).unwrap();
    operator.finish(&mut out).unwrap();
    assert!(out.firings.iter().map(|firing| firing.window.0).eq([10, 20, 30, 26]));
    assert_eq!(operator.counters().unfired, 2);
}

#[test]
fn a_key_can_be_looked_up_and_is_forgotten_without_state() {
    let mut operator = Process::new(Scripted).key_by(|input| input.0).build().unwrap();
    let elements = [(0, 1, 7, 0), (1, 1, 7, 0), (1, 1, 0, 0)];
    operator.push_batch(&elements, |_| 0, &mut Collected::default()).unwrap();
    assert_eq!(operator.state(&0).unwrap(), Some(&7));
    assert_eq!(operator.state(&1).unwrap(), None);
    assert_eq!(operator.count_keys().unwrap(), 1);

    let (mut boxed, mut found) = (operator.boxed(), Collected::default());
    (0..3).for_each(|key| boxed.lookup(&key, &mut found).unwrap());
    assert!(found.firings.iter().map(|it| (it.key, it.value)).eq([(0, [7; 3])]));
}

#[test]
fn state_of_another_shape_is_refused() {
    let snapshot = Snapshots::default().to_vec(&mut scripted(Store::Heap)).unwrap();
    let other = Snapshots::default().restore(Process::new(Periodic).build().unwrap(), [&*snapshot]);
    let Err(SnapshotError::OtherJob(differences)) = other else { panic!("it was restored") };
    assert!(differences.iter().any(|difference| difference.name == "key state"));
}
