use std::convert::Infallible;

use transom_core::Reduce;
use transom_state::{AggregatingState, ListState, MapState, ReducingState, ValueState};

#[test]
fn sources_fold_first_and_then_merge_into_the_target() -> Result<(), Infallible> {
    let mut state = ReducingState::new(|a: String, b: &String| format!("({a}{b})"));
    for (namespace, text) in [(0, "t"), (1, "a"), (2, "b"), (3, "c")] {
        state.add("key", namespace, &text.to_owned())?;
    }
    state.add("other", 1, &"x".to_owned())?;

    state.merge_namespaces("key", 0, &[2, 9, 1])?;
    assert_eq!(state.get("key", &0)?.unwrap(), "(t(ba))");
    assert_eq!(state.namespaces("key")?, [0, 3]);
    assert_eq!(state.get("other", &1)?.unwrap(), "x");
    Ok(())
}

#[test]
fn merging_no_sources_or_absent_ones_does_nothing() -> Result<(), Infallible> {
    let mut state = ListState::<u8, u8, char>::default();
    state.add(&1, 5, 'a')?;
    state.merge_namespaces(&1, 5, &[])?;
    state.merge_namespaces(&1, 6, &[])?;
    state.merge_namespaces(&1, 6, &[7, 8])?;
    assert_eq!(state.namespaces(&1)?, [5]);
    let mut all = Vec::new();
    state.for_each(|&key, &namespace, list| all.push((key, namespace, list.clone())))?;
    assert_eq!(all, [(1, 5, vec!['a'])]);

    state.update(&1, 5, Vec::new())?;
    assert_eq!(state.namespaces(&1)?, []);
    Ok(())
}

#[test]
fn values_merge_by_the_callers_rule() -> Result<(), Infallible> {
    let mut state = ValueState::<u8, u8, u32>::default();
    assert_eq!(state.update(&1, 1, 10)?, None);
    assert_eq!(state.update(&1, 1, 30)?, Some(10));
    state.update(&1, 2, 20)?;
    state.merge_namespaces_with(&1, 2, &[1, 2], |max, value| *max = value.max(*max))?;
    assert_eq!(state.get(&1, &1)?, None);
    assert_eq!(state.clear(&1, &2)?, Some(30));
    Ok(())
}

#[test]
fn maps_unite_and_vanish_with_their_last_field() -> Result<(), Infallible> {
    let mut state = MapState::<u8, u8, char, u32>::default();
    state.put(&1, 1, 'a', 1)?;
    state.put(&1, 1, 'b', 2)?;
    state.put(&1, 2, 'b', 3)?;
    state.merge_namespaces(&1, 1, &[2])?;
    assert_eq!(state.get(&1, &1, &'b')?, Some(&3));
    assert_eq!((state.remove(&1, &1, &'a')?, state.remove(&1, &1, &'b')?), (Some(1), Some(3)));
    assert_eq!(state.entries(&1, &1)?, None);
    Ok(())
}

#[test]
fn accumulators_merge_with_the_aggregates_merge() -> Result<(), Infallible> {
    let min_and_sum = (Reduce(|a: u32, b: &u32| a.min(*b)), Reduce(|a: u32, b: &u32| a + b));
    let mut state = AggregatingState::new(min_and_sum);
    state.add(&1u8, 'a', &4)?;
    state.add(&1, 'b', &3)?;
    state.merge_namespaces(&1, 'c', &['a', 'b'])?;
    assert_eq!(state.get(&1, &'c')?, Some((Some(3), Some(7))));
    assert_eq!(state.get(&1, &'a')?, None);
    Ok(())
}
