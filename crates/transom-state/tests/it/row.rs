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
}

/// A row of `filled` even namespaces, and steps among them. Long rows become trees.
fn scripts() -> impl Strategy<Value = (u16, Vec<Step>)> {
    prop_oneof![0..4u16, Just(200)].prop_flat_map(|filled| {
        let name = move || 0..2 * filled + 3;
        let step = prop_oneof![
            name().prop_map(Step::Insert),
            name().prop_map(Step::Remove),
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
        let (mut row, mut model) = (Row::new(), BTreeMap::new());
        for step in (0..filled).map(|n| Step::Insert(2 * n)).chain(steps) {
            match step {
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
