//! `windowed` as one stage among others: what it hands on, and how it routes.

use std::cell::RefCell;
use std::rc::Rc;

use transom_aggregate::Count;
use transom_core::{TimeWindow, Window};
use transom_operator::adapter::Emitted;
use transom_operator::chain::TopN;
use transom_operator::join::{IntervalJoin, Side};
use transom_operator::{BoxedOperator, Operator, Windows};
use transom_state::KeyGroups;
use transom_timely::timely::dataflow::Stream;
use transom_timely::timely::dataflow::operators::vec::Map;
use transom_timely::timely::dataflow::operators::{Input, Inspect};
use transom_timely::{WindowedDataflowExt, timely};

use crate::Click;

/// Feeds 100 clicks of 5 users, one each millisecond, through `stages` on three workers. Returns
/// what comes out on each worker.
fn run<R: Clone + Send + 'static>(
    stages: impl for<'scope> Fn(Stream<'scope, u64, Vec<Click>>) -> Stream<'scope, u64, Vec<R>>
    + Send
    + Sync
    + 'static,
) -> Vec<Vec<R>> {
    let workers = timely::execute(timely::Config::process(3), move |worker| {
        let seen = Rc::new(RefCell::new(Vec::new()));
        let log = Rc::clone(&seen);
        let mut input = worker.dataflow::<u64, _, _>(|scope| {
            let (input, clicks) = scope.new_input::<Vec<Click>>();
            stages(clicks).inspect(move |result| log.borrow_mut().push(result.clone()));
            input
        });
        for time in (worker.index() as u64..100).step_by(worker.peers()) {
            input.advance_to(time);
            input.send((time as u32 % 5, time as i64));
            worker.step();
        }
        drop(input);
        while worker.step() {}
        seen.take()
    });
    workers.unwrap().join().into_iter().map(Result::unwrap).collect()
}

fn user(click: &Click) -> u32 {
    click.0
}

/// Adds up the counts of `first`, less its retractions, in a second stage that allows no lateness.
fn total_after(first: fn() -> BoxedOperator<Click, u32, TimeWindow, u64>) -> i64 {
    let totals = run(move |clicks| {
        let counts = clicks.windowed(first(), user, |click| click.1).map(|emitted| {
            let firing = emitted.unwrap().firing().unwrap();
            let sign = if firing.retraction { -1 } else { 1 };
            (firing.window.max_timestamp(), sign * firing.value as i64)
        });
        let sums = Windows::tumbling(10).reduce(|a: (i64, i64), b: &(i64, i64)| (a.0, a.1 + b.1));
        counts.windowed(sums.build().unwrap(), |_| (), |count| count.0).map(|emitted| match emitted
            .unwrap()
        {
            Emitted::Firing(firing) => Some(firing.value.1),
            Emitted::Late(..) => None,
        })
    });
    totals.concat().into_iter().map(|total| total.expect("a result was late")).sum()
}

#[test]
fn final_results_are_on_time_for_the_next_stage() {
    let total = total_after(|| {
        let windows = Windows::tumbling(10).allowed_lateness(15).final_only();
        windows.key_by(user).aggregate(Count).build().unwrap().boxed()
    });
    assert_eq!(total, 100);
}

#[test]
fn retractions_of_growing_sessions_are_on_time_for_the_next_stage() {
    let total = total_after(|| {
        let early = transom_trigger::CountTrigger::new(8).unwrap();
        let windows = Windows::session(6).trigger(transom_trigger::AtWatermark::new().early(early));
        windows.key_by(user).aggregate(Count).changelog().build().unwrap().boxed()
    });
    assert_eq!(total, 100);
}

/// Each worker's counts by user, with `key_of` as the routing key.
fn counts_routed_by<K: serde::Serialize + 'static>(
    key_of: fn(&Click) -> K,
) -> Vec<Vec<(u32, u64)>> {
    run(move |clicks| {
        let counts = Windows::tumbling(100).key_by(user).aggregate(Count).build().unwrap();
        let emitted = clicks.windowed(counts, key_of, |click| click.1);
        emitted.map(|it| it.unwrap().firing().map(|firing| (firing.key, firing.value)).unwrap())
    })
}

#[test]
fn no_routing_key_splits_a_window() {
    for counts in [
        counts_routed_by(|click| click.1),
        counts_routed_by(|click| click.1 as u32),
        counts_routed_by(|click| click.0 % 2 == 0),
    ] {
        let mut counts = counts.concat();
        counts.sort();
        assert_eq!(counts, [(0, 20), (1, 20), (2, 20), (3, 20), (4, 20)]);
    }
}

#[test]
fn a_key_goes_to_the_worker_that_would_restore_it() {
    for (worker, counts) in counts_routed_by(user).into_iter().enumerate() {
        for (user, _) in counts {
            let group = KeyGroups::DEFAULT.group_of(&postcard::to_stdvec(&user).unwrap());
            assert_eq!(KeyGroups::DEFAULT.worker_of(group, 3), worker);
        }
    }
}

#[test]
fn a_chain_that_changes_its_key_runs_whole_on_one_worker() {
    let ranks = run(|clicks| {
        let counts = Windows::tumbling(52).key_by(user).aggregate(Count).build().unwrap();
        let top = Windows::of_firings().aggregate(TopN::new(3).unwrap()).build().unwrap();
        let emitted = clicks.windowed(counts.then(top, |it| it.cloned()), user, |click| click.1);
        emitted.map(|it| it.unwrap().firing().unwrap().value)
    });
    assert_eq!(ranks.concat(), [[(0, 11), (1, 11), (2, 10)], [(2, 10), (3, 10), (4, 10)]]);
}

#[test]
fn a_chain_that_keeps_its_key_is_split_among_the_workers() {
    let pairs = run(|clicks| {
        // Each user has a result at 9, 19 and so on, and they go to the two sides in turn.
        let counts = Windows::tumbling(10).key_by(user).aggregate(Count).build().unwrap();
        let join = IntervalJoin::between(0, 10).inner(|left: &u32, _: &u32| *left);
        let join = join.key_by_each(|left| *left, |right| *right).build().unwrap();
        let chain = counts.then_per_key(join, |it| match it.window.start % 20 {
            0 => Side::Left(*it.key),
            _ => Side::Right(*it.key),
        });
        let emitted = clicks.windowed(chain, user, |click| click.1);
        emitted.map(|it| it.unwrap().firing().map(|it| (it.value, it.window.0)).unwrap())
    });
    assert!(pairs.iter().filter(|pairs| !pairs.is_empty()).count() > 1);
    let mut pairs = pairs.concat();
    pairs.sort();
    assert!(
        pairs.into_iter().eq((0..5).flat_map(|user| [19, 39, 59, 79, 99].map(|at| (user, at))))
    );
}

#[test]
fn an_outer_join_pairs_elements_from_all_workers() {
    let pairs = run(|clicks| {
        let sides = clicks.map(|it| if it.1 % 2 == 0 { Side::Left(it) } else { Side::Right(it) });
        let join = IntervalJoin::between(0, 5)
            .left_outer(|left: &Click, right: Option<&Click>| (left.1, right.map(|it| it.1)))
            .key_by_each(user, user);
        let click = |&(Side::Left(click) | Side::Right(click)): &Side<Click, Click>| click;
        let emitted =
            sides.windowed(join.build().unwrap(), move |it| click(it).0, move |it| click(it).1);
        emitted.map(|it| it.unwrap().firing().unwrap().value)
    });
    let mut pairs = pairs.concat();
    pairs.sort();
    assert!(pairs.into_iter().eq((0..100).step_by(2).map(|at| (at, (at < 95).then_some(at + 5)))));
}
