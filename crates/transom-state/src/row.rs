mod merge;
mod search;
mod shortcuts;
#[cfg(feature = "serde")]
mod stored;
mod tracked;

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Bound, RangeBounds};
use std::{mem, ptr};

use self::search::search;
use self::tracked::TrackedRow;
use crate::{Access, StateRow, prefetch};

/// The most entries that an insertion or removal may shift before the row becomes a tree.
const MAX_SHIFT: usize = 64;

/// The state of one key: a sorted map from namespace `N` to state `S`.
///
/// Most keys have one namespace, which is stored inline. More go into a sorted deque, where time
/// moving on is a push at one end and a pop at the other. Only a long row that changes in the
/// middle becomes a tree.
///
/// `Cache` is for the window operator, which keeps an index in rows of several namespaces. Leave it
/// as `()`.
#[derive(Clone, Debug)]
pub struct Row<N, S, Cache = ()>(Storage<N, S, Cache>);

#[derive(Clone, Debug)]
enum Storage<N, S, Cache> {
    Empty,
    One(N, S),
    /// At least two entries.
    Few(VecDeque<(N, S)>, Cache),
    /// At least two entries.
    Many(BTreeMap<N, S>, Cache),
    /// Another storage, and a record of its changes. Only jobs with checkpoints have such rows.
    Tracked(Box<TrackedRow<N, S, Cache>>),
}

use Storage::{Empty, Few, Many, One, Tracked};

impl<N, S> Row<N, S> {
    /// An empty row.
    pub const fn new() -> Self {
        Self(Empty)
    }
}

impl<N, S, Cache> Default for Row<N, S, Cache> {
    #[inline]
    fn default() -> Self {
        Self(Empty)
    }
}

impl<N, S, Cache> StateRow for Row<N, S, Cache> {
    #[inline]
    fn is_empty(&self) -> bool {
        matches!(self.0, Empty)
    }

    #[inline(always)]
    fn prefetch(&self, access: Access) {
        if let Few(few, _) = self.entries() {
            // With each end comes the place after it, where the next namespace is or will be.
            let end = if access == Access::Wake { 0 } else { few.len() - 1 };
            prefetch(ptr::from_ref(&few[end]).cast::<[(N, S); 2]>());
        }
    }

    #[inline]
    fn prefetch_changes(&self, depth: usize) {
        self.prefetch_record(depth);
    }
}

impl<N: Ord, S, Cache: Default> Row<N, S, Cache> {
    /// How many namespaces have state.
    #[inline]
    pub fn len(&self) -> usize {
        match self.entries() {
            Empty | Tracked(_) => 0,
            One(..) => 1,
            Few(few, _) => few.len(),
            Many(many, _) => many.len(),
        }
    }

    /// Whether no namespace has state.
    #[inline]
    pub fn is_empty(&self) -> bool {
        StateRow::is_empty(self)
    }

    /// The state of `namespace`.
    #[inline]
    pub fn get(&self, namespace: &N) -> Option<&S> {
        match self.entries() {
            Empty | Tracked(_) => None,
            One(only, state) => (only == namespace).then_some(state),
            Few(few, _) => search(few, namespace).ok().map(|at| &few[at].1),
            Many(many, _) => many.get(namespace),
        }
    }

    /// The state of `namespace`, mutably.
    #[inline(always)]
    pub fn get_mut(&mut self, namespace: &N) -> Option<&mut S> {
        match &mut self.0 {
            Empty => None,
            One(only, state) => (only == namespace).then_some(state),
            Few(few, _) => search(few, namespace).ok().map(|at| &mut few[at].1),
            Many(many, _) => many.get_mut(namespace),
            Tracked(tracked) => tracked.get_mut(namespace),
        }
    }

    /// The state of `namespace`, which `create` makes if there is none.
    #[inline(always)]
    pub fn get_or_insert_with(&mut self, namespace: N, create: impl FnOnce() -> S) -> &mut S {
        match &self.0 {
            One(only, _) if *only == namespace => {}
            Empty => self.0 = One(namespace, create()),
            _ => return self.search_or_insert(namespace, create),
        }
        let One(_, state) = &mut self.0 else { unreachable!() };
        state
    }

    fn search_or_insert(&mut self, namespace: N, create: impl FnOnce() -> S) -> &mut S {
        let position = match &self.0 {
            Empty | Many(..) | Tracked(_) => Err(0),
            One(only, _) => Err(usize::from(*only < namespace)),
            Few(few, _) => search(few, &namespace),
        };
        if let Err(at) = position {
            self.make_room_at(at);
        }
        match (&mut self.0, position) {
            (Few(few, _), Ok(at)) => &mut few[at].1,
            (Few(few, _), Err(at)) => few_insert(few, at, namespace, create()),
            (Many(many, _), _) => many.entry(namespace).or_insert_with(create),
            (Tracked(tracked), _) => tracked.get_or_insert_with(namespace, create),
            (Empty | One(..), _) => unreachable!("the row has room for several"),
        }
    }

    /// Switches to a storage in which an insertion at position `at` is cheap.
    #[inline]
    fn make_room_at(&mut self, at: usize) {
        match &mut self.0 {
            One(..) => {
                let One(only, state) = mem::replace(&mut self.0, Empty) else { unreachable!() };
                let mut few = VecDeque::with_capacity(2);
                few.push_back((only, state));
                self.0 = Few(few, Cache::default());
            }
            Few(few, _) if at.min(few.len() - at) > MAX_SHIFT => {
                self.0 = Many(tree_of(few), Cache::default())
            }
            _ => {}
        }
    }

    /// Sets the state of `namespace`, and returns the old one.
    pub fn insert(&mut self, namespace: N, state: S) -> Option<S> {
        let mut new = Some(state);
        let stored = self.get_or_insert_with(namespace, || new.take().expect("taken only here"));
        new.map(|new| mem::replace(stored, new))
    }

    /// Removes the state of `namespace`, and returns it.
    #[inline]
    pub fn remove(&mut self, namespace: &N) -> Option<S> {
        match &self.0 {
            One(only, _) if only == namespace => {
                let One(_, state) = mem::replace(&mut self.0, Empty) else { unreachable!() };
                Some(state)
            }
            Empty | One(..) => None,
            Few(..) | Many(..) | Tracked(_) => self.remove_one_of_several(namespace),
        }
    }

    fn remove_one_of_several(&mut self, namespace: &N) -> Option<S> {
        let (removed, last) = match &mut self.0 {
            Empty | One(..) => return None,
            Few(few, _) => {
                let is_first = few[0].0 == *namespace;
                let at = if is_first { 0 } else { search(few, namespace).ok()? };
                if at.min(few.len() - at) > MAX_SHIFT {
                    self.0 = Many(tree_of(few), Cache::default());
                    return self.remove_one_of_several(namespace);
                }
                let (_, removed) = if is_first { few.pop_front() } else { few.remove(at) }?;
                (removed, if few.len() == 1 { few.pop_front() } else { None })
            }
            Many(many, _) => {
                (many.remove(namespace)?, if many.len() == 1 { many.pop_first() } else { None })
            }
            Tracked(tracked) => {
                let removed = tracked.remove(namespace);
                if tracked.row.is_empty() {
                    self.0 = Empty;
                }
                return removed;
            }
        };
        if let Some((only, state)) = last {
            self.0 = One(only, state);
        }
        Some(removed)
    }

    /// The first namespace and its state.
    #[inline]
    pub fn first(&self) -> Option<(&N, &S)> {
        match self.entries() {
            Empty | Tracked(_) => None,
            One(only, state) => Some((only, state)),
            Few(few, _) => few.front().map(|(namespace, state)| (namespace, state)),
            Many(many, _) => many.first_key_value(),
        }
    }

    /// The last namespace and its state.
    #[inline]
    pub fn last(&self) -> Option<(&N, &S)> {
        match self.entries() {
            Empty | Tracked(_) => None,
            One(only, state) => Some((only, state)),
            Few(few, _) => few.back().map(|(namespace, state)| (namespace, state)),
            Many(many, _) => many.last_key_value(),
        }
    }

    /// Calls `visit` with each namespace and its state, in order.
    #[inline]
    pub fn for_each<'a>(&'a self, mut visit: impl FnMut(&'a N, &'a S)) {
        match self.entries() {
            Empty | Tracked(_) => {}
            One(only, state) => visit(only, state),
            Few(few, _) => few.iter().for_each(|(namespace, state)| visit(namespace, state)),
            Many(many, _) => many.iter().for_each(|(namespace, state)| visit(namespace, state)),
        }
    }

    /// All namespaces and their states, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&N, &S)> {
        self.range(..)
    }

    /// The namespaces in `range` and their states, in order. The range must not end before it starts.
    #[inline]
    pub fn range<B: RangeBounds<N>>(
        &self,
        range: B,
    ) -> impl DoubleEndedIterator<Item = (&N, &S)> + use<'_, N, S, Cache, B> {
        let (mut one, mut few, mut many) = (None, Default::default(), Default::default());
        match self.entries() {
            Empty | Tracked(_) => {}
            One(only, state) => one = range.contains(only).then_some((only, state)),
            Few(all, _) => {
                let position = |bound: Bound<&N>, is_end: bool| match bound {
                    Bound::Unbounded => usize::from(is_end) * all.len(),
                    Bound::Included(at) | Bound::Excluded(at) => {
                        let skips = matches!(bound, Bound::Included(_)) == is_end;
                        search(all, at).map_or_else(|at| at, |at| at + usize::from(skips))
                    }
                };
                few = all
                    .range(position(range.start_bound(), false)..position(range.end_bound(), true));
            }
            Many(all, _) => many = all.range(range),
        }
        one.into_iter().chain(few.map(|(namespace, state)| (namespace, state))).chain(many)
    }
}

#[inline]
fn few_insert<N, S>(few: &mut VecDeque<(N, S)>, at: usize, namespace: N, state: S) -> &mut S {
    if at == few.len() {
        few.push_back((namespace, state));
    } else {
        few.insert(at, (namespace, state));
    }
    &mut few[at].1
}

#[cold]
fn tree_of<N: Ord, S>(few: &mut VecDeque<(N, S)>) -> BTreeMap<N, S> {
    few.drain(..).collect()
}
