//! The input of an aggregate's laws, and strategies for short ones.

use std::fmt::Debug;
use std::ops::RangeInclusive;

use proptest::prelude::*;
use proptest::sample::Index;

use super::source::Family;
use crate::laws::search::Case;

/// The input of a law: lists of elements, named a, b, c and so on in reports, and the random
/// choices that shape a merge tree.
#[derive(Clone, Debug)]
pub(super) struct Input<T> {
    pub(super) lists: Vec<Vec<T>>,
    pub(super) choices: [Index; 8],
}

pub(super) fn name(index: usize) -> char {
    char::from(b"abcdefgh"[index])
}

/// A strategy for the input. Some elements repeat an earlier one, because a strategy with many
/// possible values would rarely give duplicates.
pub(super) fn lists_of<T: Clone + Debug>(
    elements: impl Strategy<Value = T>,
    count: RangeInclusive<usize>,
    longest: usize,
) -> impl Strategy<Value = Input<T>> {
    let pick = (elements, prop::option::weighted(0.2, any::<Index>()));
    let lists = prop::collection::vec(prop::collection::vec(pick, 0..=longest), count);
    (lists, any::<[Index; 8]>()).prop_map(|(lists, choices)| {
        let mut seen: Vec<T> = Vec::new();
        let mut resolve = |(fresh, repeat): (T, Option<Index>)| {
            let element =
                repeat.filter(|_| !seen.is_empty()).map_or(fresh, |it| it.get(&seen).clone());
            seen.push(element.clone());
            element
        };
        let lists = lists.into_iter().map(|list| list.into_iter().map(&mut resolve).collect());
        Input { lists: lists.collect(), choices }
    })
}

/// A strategy for short lists whose elements all come from one of `families`.
pub(super) fn relatives<T: Clone + Debug>(
    families: &[Family<T>],
    count: RangeInclusive<usize>,
) -> impl Strategy<Value = Input<T>> {
    let members = lists_of(any::<Option<[Index; 2]>>(), count, 2);
    (any::<Index>(), members).prop_map(|(family, Input { lists, choices })| {
        let family = family.get(families);
        let resolve = |list: Vec<_>| list.into_iter().map(|it| family.member(it).clone()).collect();
        Input { lists: lists.into_iter().map(resolve).collect(), choices }
    })
}

impl<T: Clone + Debug> Case for Input<T> {
    fn size(&self) -> usize {
        self.lists.iter().map(Vec::len).sum()
    }

    fn without(&self, index: usize) -> Self {
        let (mut smaller, mut positions) = (self.clone(), 0..);
        smaller.lists.iter_mut().for_each(|list| list.retain(|_| positions.next() != Some(index)));
        smaller
    }

    fn describe(&self) -> Vec<String> {
        let line = |(index, list): (_, &Vec<T>)| format!("{} = {}", name(index), abridge(list));
        self.lists.iter().enumerate().map(line).collect()
    }
}

/// Prints a list. A long one is given as `[element; length]` if it can be, and else by its ends.
fn abridge(list: &[impl Debug]) -> String {
    if list.len() <= 12 {
        return format!("{list:?}");
    }
    let texts = Vec::from_iter(list.iter().map(|element| format!("{element:?}")));
    if texts.iter().all(|text| *text == texts[0]) {
        return format!("[{}; {}]", texts[0], list.len());
    }
    let (first, last) = (texts[..3].join(", "), &texts[list.len() - 1]);
    format!("[{first}, ..., {last}] ({} elements)", list.len())
}
