use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use transom_state::Row;

#[derive(Clone, Debug)]
enum Step {
    Insert(u16),
    Remove(u16),
    RenameLast(u16),
    Merge(u16, Vec<u16>),
    Append(u16),
    AppendToRecent,
    /// Applies the recorded changes to a copy, and starts a new record.
    Save,
}

/// A row of `filled` even namespaces, and steps among them. Long rows become trees.
fn scripts() -> impl Strategy<Value = (u16, Vec<Step>)> {
    prop_oneof![0..4u16, 30..36u16, Just(200)].prop_flat_map(|filled| {
        let name = move || 0..2 * filled + 3;
        let step = prop_oneof![
            name().prop_map(Step::Insert),
            name().prop_map(Step::Remove),
            name().prop_map(Step::Append),
            Just(Step::AppendToRecent),
            Just(Step::Save),
            (0..3u16).prop_map(Step::RenameLast),
            (name(), prop::collection::vec(name(), 0..4)).prop_map(|(t, s)| Step::Merge(t, s)),
        ];
        (Just(filled), prop::collection::vec(step, 0..30))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_row_is_a_sorted_map((filled, steps) in scripts(), pivot in 0..300u16, reach in 0..6u16) {
        let (mut row, mut model) = (Row::<u16, Vec<u16>>::new(), BTreeMap::new());
        let mut saved = BTreeMap::new();
        for step in (0..filled).map(|n| Step::Insert(2 * n)).chain(steps).chain([Step::Save]) {
            match step {
                Step::Append(n) => {
                    row.get_mut(&n).into_iter().chain(model.get_mut(&n)).for_each(|it| it.push(n));
                }
                Step::AppendToRecent => {
                    if let Some((&n, state)) = row.recent_mut(|n| n % 2 == 0) {
                        state.push(n);
                        model.entry(n).or_default().push(n);
                    }
                }
                Step::Save => {
                    if row.has_record() {
                        row.for_each_change(|&n, state| {
                            saved.remove(&n);
                            saved.extend(state.map(|state| (n, state.clone())));
                        });
                    } else {
                        saved.clone_from(&model);
                    }
                    prop_assert_eq!(&saved, &model);
                    row.record_changes();
                }
                Step::Insert(n) => prop_assert_eq!(row.insert(n, vec![n]), model.insert(n, vec![n])),
                Step::Remove(n) => prop_assert_eq!(row.remove(&n), model.remove(&n)),
                Step::RenameLast(by) => {
                    let expected = model.pop_last().map(|(old, state)| (old, old + by, state));
                    model.extend(expected.clone().map(|(_, new, state)| (new, state)));
                    let renamed = row.rename_last(|old| Some(old + by));
                    prop_assert_eq!(renamed.map(|(old, &new, state)| (old, new, state.clone())), expected);
                }
                Step::Merge(target, sources) => {
                    let moved = Vec::from_iter(sources.iter().flat_map(|n| model.remove(n)).flatten());
                    let expected = (!moved.is_empty()).then(|| {
                        model.entry(target).or_default().extend(moved);
                        model[&target].clone()
                    });
                    let merged = row.merge_namespaces(target, &sources, |a, b| a.extend(b));
                    prop_assert_eq!(merged.cloned(), expected);
                }
            }
            prop_assert_eq!((row.len(), row.first()), (model.len(), model.first_key_value()));
        }
        prop_assert!(row.iter().eq(&model));
        let pivot = pivot % (2 * filled + 3);
        prop_assert_eq!(row.get(&pivot), model.get(&pivot));
        prop_assert_eq!(row.get_early_mut(&pivot), model.get_mut(&pivot));
        let recent = model.iter_mut().rev().take(2).find(|(n, _)| *n % 3 == 0);
        prop_assert_eq!(row.recent_mut(|n| n % 3 == 0), recent);
        prop_assert!(row.range(pivot..pivot + reach).eq(model.range(pivot..pivot + reach)));
        let near = pivot.saturating_sub(reach)..=pivot + reach;
        prop_assert!(row.range(near.clone()).rev().eq(model.range(near.clone()).rev()));
        let run = model.range(near.clone()).next().map(|(n, _)| (n, model.range(near.clone()).count()));
        prop_assert_eq!(row.run_around(&pivot, |n| near.contains(n)), run);
    }
}

#[test]
fn a_long_row_reports_only_its_changes_and_keeps_a_bounded_record() {
    let mut row = Row::new();
    (0..100).for_each(|n| _ = row.insert(1000 * n, 'a'));
    assert!(!row.has_record());
    row.record_changes();
    for _ in 0..1000 {
        [7000, 3000, 9000, 100_000].into_iter().for_each(|n| _ = row.insert(n, 'b'));
    }
    row.remove(&0);
    let mut changes = Vec::new();
    assert!(row.has_record());
    row.for_each_change(|&n, state| changes.push((n, state.copied())));
    changes.sort();
    let b = Some('b');
    assert_eq!(changes, [(0, None), (3000, b), (7000, b), (9000, b), (100_000, b)]);

    for n in 1..1000 {
        row.insert(n, 'c');
        row.remove(&n);
    }
    assert!(!row.has_record());
}
