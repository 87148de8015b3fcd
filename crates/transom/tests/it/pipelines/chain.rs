use std::cmp::Reverse;
use std::collections::BTreeMap;

use transom::aggregate::{Count, Sum};
use transom::chain::TopN;
use transom::checkpoint::{SnapshotError, Snapshots};
use transom::prelude::*;
use transom::process::Process;
use transom::state::KeyGroups;

use super::process::Periodic;
use super::{Input, Key, Step, Store, build_on, run, scripts};

/// Sums of the amounts by key, which late elements update for 6 ms.
fn sums(store: Store) -> BoxedDurable<Input, Key, TimeWindow, i64> {
    let windows = Windows::tumbling(10).allowed_lateness(7).key_by(|input: &Input| input.0);
    let sums = windows.aggregate(Sum.of(|input: &Input| input.2));
    build_on!(store, sums.apply(|_, _, sum| sum.unwrap()).changelog())
}

/// The batch answer of [`sums`]. No element of a script is late for it.
fn sums_of(script: &[Step], size: i64) -> BTreeMap<(Timestamp, Key), i64> {
    let mut sums = BTreeMap::new();
    for step in script {
        let Step::Push(inputs) = step else { continue };
        for (key, _, amount, time) in inputs {
            *sums.entry((time - time.rem_euclid(size), *key)).or_default() += amount;
        }
    }
    sums
}

#[test]
fn top_n_ranks_the_latest_result_of_each_key() {
    for (number, script) in scripts(3, 200).into_iter().enumerate() {
        let (n, with_ties) = (1 + number % 2, number % 4 < 2);
        let top = TopN::new(n).map(|top| if with_ties { top.with_ties() } else { top }).unwrap();
        let build = |store| {
            let ranks = build_on!(store, Windows::of_firings().aggregate(top));
            sums(store).then(ranks, |firing| firing.cloned()).boxed_durable()
        };
        let firings = run(&build, &script).0.into_iter().flat_map(|out| out.firings);

        let mut expected = BTreeMap::<_, Vec<_>>::new();
        for ((start, key), sum) in sums_of(&script, 10) {
            expected.entry(start).or_default().push((key, sum));
        }
        for ranks in expected.values_mut() {
            ranks.sort_by_key(|&(key, sum)| (Reverse(sum), key));
            let rest = ranks.split_off(n.min(ranks.len()));
            let last = ranks[ranks.len() - 1].1;
            ranks.extend(rest.into_iter().filter(|it| with_ties && it.1 == last));
        }
        let got = Vec::from_iter(firings.map(|it| (it.window.start, it.value)));
        assert_eq!(got, Vec::from_iter(expected), "{script:?}");
    }
}

#[test]
fn top_n_forgets_a_retracted_result_and_skips_nan() {
    let (window, timing) = (GlobalWindow, Timing::OnTime);
    let firings =
        [('a', 9.0, false), ('b', f64::NAN, false), ('c', 1.0, false), ('a', 9.0, true)].map(
            |(key, value, retraction)| Firing { key, window, value, timing, index: 0, retraction },
        );
    let top = TopN::new(2).unwrap();
    let ranking = top.accumulate(&firings);
    let ranks = AggregateFunction::<Firing<_, GlobalWindow, _>>::get_result(&top, &ranking);
    assert_eq!(ranks, [('c', 1.0)]);
}

#[test]
fn top_n_counts_a_key_once_even_if_its_firings_all_have_the_index_0() {
    // Each batch of a count window is a new window, and the remainder fires on time.
    let batches = Windows::tumbling_count(2).key_by(|it: &char| *it).aggregate(Count);
    let top = Windows::of_firings().aggregate(TopN::new(2).unwrap()).build().unwrap();
    let (mut chain, mut out) =
        (batches.build().unwrap().then(top, |it| it.cloned()), Collected::default());
    chain.push_batch(&['a', 'a', 'a', 'b'], |_| 0, &mut out).unwrap();
    chain.finish(&mut out).unwrap();
    assert_eq!(out.firings[0].value, [('a', 1), ('b', 1)]);
}

type Totals = BoxedDurable<(Key, i64), Key, TimeWindow, (Key, i64)>;

/// Adds up the second fields for each first field, in windows of `size`.
fn totals(size: i64) -> Totals {
    let windows = Windows::tumbling(size).key_by(|it: &(Key, i64)| it.0);
    windows
        .reduce(|a: (Key, i64), b: &(Key, i64)| (a.0, a.1 + b.1))
        .build()
        .unwrap()
        .boxed_durable()
}

/// Three stages, nested to the left or to the right.
fn rolled_up(store: Store, nests_left: bool) -> BoxedDurable<Input, Key, TimeWindow, (Key, i64)> {
    let signed = |it: Firing<&Key, &TimeWindow, &i64>| {
        (*it.key, if it.retraction { -it.value } else { *it.value })
    };
    if nests_left {
        let two = sums(store).then_per_key(totals(20), signed);
        two.then_per_key(totals(40), |it| *it.value).boxed_durable()
    } else {
        let two = totals(20).then_per_key(totals(40), |it| *it.value);
        sums(store).then_per_key(two, signed).boxed_durable()
    }
}

#[test]
fn three_stages_give_the_batch_answer() {
    for (number, script) in scripts(4, 100).into_iter().enumerate() {
        let (outputs, operator) = run(&|store| rolled_up(store, number % 2 == 0), &script);
        let firings = outputs.into_iter().flat_map(|out| out.firings);
        let mut got = Vec::from_iter(firings.map(|it| ((it.window.start, it.key), it.value.1)));
        got.sort();
        assert_eq!(got, Vec::from_iter(sums_of(&script, 40)), "{script:?}");
        assert_eq!((operator.counters().firings, operator.counters().late), (got.len() as u64, 0));
    }
}

#[test]
fn a_chain_that_keeps_its_key_restores_on_any_number_of_workers() {
    let (mut whole, mut out) = (rolled_up(Store::Heap, true), Collected::default());
    let elements = Vec::from_iter((0..50).flat_map(|key| [(key, 0, 1, 5), (key, 0, 2, 35)]));
    whole.push_batch(&elements, |it| it.3, &mut out).unwrap();
    whole.advance_watermark(20, &mut out).unwrap();
    let snapshot = Snapshots::default().to_vec(&mut whole).unwrap();
    let mut counters = transom::Counters::default();
    for worker in 0..3 {
        let snapshots = Snapshots::of_worker(KeyGroups::DEFAULT, worker, 3);
        let mut part = snapshots.restore(rolled_up(Store::Heap, true), [&*snapshot]).unwrap();
        counters += part.counters();
        part.finish(&mut out).unwrap();
    }
    assert_eq!(counters, whole.counters());
    out.firings.sort_by_key(|firing| firing.key);
    assert!(out.firings.iter().map(|firing| firing.value).eq((0..50).map(|key| (key, 3))));
}

#[test]
fn a_chain_that_may_change_its_key_restores_only_whole() {
    let across = || totals(20).then(totals(40), |it| (0, it.value.1));
    let chains: [&dyn Fn() -> BoxedDurable<_, _, _, _>; 3] = [
        &|| across().boxed_durable(),
        &|| across().then_per_key(totals(80), |it| *it.value).boxed_durable(),
        &|| totals(10).then_per_key(across(), |it| *it.value).boxed_durable(),
    ];
    for chain in chains {
        let (mut whole, mut out) = (chain(), Collected::default());
        whole.push_batch(&Vec::from_iter((0..50).map(|_| (0, 1))), |_| 5, &mut out).unwrap();
        let snapshot = Snapshots::default().to_vec(&mut whole).unwrap();
        for worker in 0..3 {
            let share = Snapshots::of_worker(KeyGroups::DEFAULT, worker, 3);
            let refused = share.restore(chain(), [&*snapshot]);
            assert!(matches!(refused, Err(SnapshotError::NotSplitByKey)));
        }
        Snapshots::default().restore(chain(), [&*snapshot]).unwrap().finish(&mut out).unwrap();
        assert!(out.firings.iter().map(|firing| firing.value).eq([(0, 50)]));
    }
}

#[test]
fn a_snapshot_names_the_stage_that_differs() {
    let chain = |size| totals(20).then_per_key(totals(size), |it| *it.value);
    let snapshot = Snapshots::default().to_vec(&mut chain(40)).unwrap();
    let other = Snapshots::default().restore(chain(60), [&*snapshot]);
    let Err(SnapshotError::OtherJob(differences)) = other else { panic!("it was restored") };
    assert!(differences.iter().map(|difference| &difference.name).eq(["stage 2 windows"]));
}

#[test]
fn a_lookup_sees_either_stage() {
    let mut chain = totals(20).then_per_key(totals(40), |it| *it.value);
    let mut out = Collected::default();
    chain.push_batch(&[(1, 5), (1, 25)], |it| it.1, &mut out).unwrap();
    chain.advance_watermark(19, &mut out).unwrap();
    chain.lookup(&1, &mut out).unwrap();
    assert!(out.firings.iter().map(|firing| firing.value).eq([(1, 5)]));
    chain.stages_mut().0.lookup(&1, &mut out).unwrap();
    assert_eq!(out.firings[1].value, (1, 25));
    assert_eq!(chain.count_keys().unwrap(), 2);
}

#[test]
fn a_changed_key_is_an_error_after_then_per_key() {
    let mut chain = totals(20).then_per_key(totals(40), |it| (it.key + 1, 0));
    chain.push((1, 1), 0, &mut Collected::default()).unwrap();
    assert!(matches!(chain.finish(&mut Collected::default()), Err(transom::Error::Chain(_))));
}

#[test]
fn the_next_timer_leads_to_the_second_stages_results() {
    let mut chain = sums(Store::Heap).then(totals(1000), |it| (0, *it.value));
    let mut out = Collected::default();
    chain.push((1, 0, 1, 0), 0, &mut out).unwrap();
    chain.advance_watermark(100, &mut out).unwrap();
    for _ in 0..4 {
        let Some(time) = chain.next_timer(TimeDomain::Event) else { break };
        chain.advance_watermark(time, &mut out).unwrap();
    }
    assert_eq!((out.firings.len(), chain.watermark()), (1, 999 + 7));

    let on_clock = Windows::tumbling(10).in_processing_time().aggregate(Count).build().unwrap();
    let mut chain = on_clock.boxed().then(totals(1000), |_| (0, 1));
    let mut out = Collected::default();
    chain.push((), 0, &mut out).unwrap();
    for _ in 0..4 {
        let Some(time) = chain.next_tick() else { break };
        chain.tick(time, &mut out).unwrap();
        assert_eq!(chain.next_timer(TimeDomain::Event), None);
    }
    assert_eq!(out.firings.len(), 1);
}

#[test]
fn the_last_watermark_stops_a_periodic_timer_of_the_second_stage() {
    let mut chain = sums(Store::Heap).then(Process::new(Periodic).build().unwrap(), |_| ());
    let mut out = Collected::default();
    chain.push((1, 0, 1, 0), 0, &mut out).unwrap();
    chain.advance_watermark(Timestamp::MAX, &mut out).unwrap();
    assert_eq!(out.firings.len(), 1);
}
