//! Faster forms of a row's methods, for the access patterns of the window operator. They are public
//! only for that crate.

use std::collections::BTreeMap;
use std::mem;

use super::Row;
use super::Storage::{Empty, Few, Many, One, Tracked};
use super::search::search_back;

#[doc(hidden)]
impl<N: Ord, S, Cache: Default> Row<N, S, Cache> {
    /// The cache, if the row has several namespaces. Any change to the row may reset it to its
    /// default.
    #[inline]
    pub fn cache(&mut self) -> Option<&mut Cache> {
        match &mut self.0 {
            Empty | One(..) => None,
            Few(_, cache) | Many(_, cache) => Some(cache),
            Tracked(tracked) => tracked.cache(),
        }
    }

    /// As [`remove`](Self::remove), but drops the state in place, which is quicker than moving it
    /// out.
    #[inline]
    pub fn delete(&mut self, namespace: &N) {
        match &mut self.0 {
            One(only, _) if only == namespace => self.0 = Empty,
            Few(few, _) if few.len() > 2 && few[0].0 == *namespace => drop(few.pop_front()),
            _ => drop(self.remove_one_of_several(namespace)),
        }
    }

    /// [`get_mut`](Self::get_mut) for a namespace that is likely to be the first.
    #[inline(always)]
    pub fn get_early_mut(&mut self, namespace: &N) -> Option<&mut S> {
        match &mut self.0 {
            Few(few, _) if few[0].0 == *namespace => {}
            _ => return self.get_mut(namespace),
        }
        let Few(few, _) = &mut self.0 else { unreachable!() };
        Some(&mut few[0].1)
    }

    /// The last namespace that `fits`, with its state. Only the last two are tried.
    #[inline(always)]
    pub fn recent_mut(&mut self, fits: impl Fn(&N) -> bool) -> Option<(&N, &mut S)> {
        // As an arm of the `match` below, this case would cost a jump table and not one comparison.
        if let One(..) = self.0 {
            let One(only, state) = &mut self.0 else { unreachable!() };
            return fits(only).then_some((only, state));
        }
        match &mut self.0 {
            Empty | One(..) => None,
            Few(few, _) => {
                // Near a window's end both are equally likely, so the choice is made without a
                // branch.
                let at = few.len() - 2 + usize::from(fits(&few[few.len() - 1].0));
                let (namespace, state) = &mut few[at];
                fits(namespace).then_some((namespace, state))
            }
            Many(many, _) => many.iter_mut().rev().take(2).find(|(namespace, _)| fits(namespace)),
            Tracked(tracked) => tracked.recent_mut(fits),
        }
    }

    /// Replaces the last namespace by what `rename` returns for it, if anything. The new namespace
    /// must not sort before the old one. Returns the old namespace, the new one and the state.
    #[inline(always)]
    pub fn rename_last(&mut self, rename: impl FnOnce(&N) -> Option<N>) -> Option<(N, &N, &mut S)> {
        let (name, state) = match &mut self.0 {
            One(only, state) => (only, state),
            Few(few, _) => few.back_mut().map(|(name, state)| (name, state))?,
            Empty => return None,
            Many(many, _) => return rename_last_of_many(many, rename),
            Tracked(tracked) => return tracked.rename_last(rename),
        };
        let new = rename(name)?;
        debug_assert!(*name <= new);
        Some((mem::replace(name, new), name, state))
    }
}

#[doc(hidden)]
impl<S> Row<i64, S> {
    /// [`insert`](Self::insert) for a number that is likely to be the highest.
    #[inline]
    pub fn push(&mut self, number: i64, state: S) {
        match &mut self.0 {
            Few(few, ()) if few[few.len() - 1].0 < number => few.push_back((number, state)),
            _ => drop(self.insert(number, state)),
        }
    }

    /// [`get_mut`](Self::get_mut) that needs no search if the namespaces from this one to the last
    /// are consecutive numbers.
    #[inline(always)]
    pub fn get_numbered_mut(&mut self, number: i64) -> Option<&mut S> {
        match &mut self.0 {
            Empty => None,
            One(only, state) => (*only == number).then_some(state),
            Few(few, _) => {
                let from_last = few.back()?.0.checked_sub(number).filter(|&by| by >= 0)?;
                let guess = (few.len() - 1).wrapping_sub(from_last as usize);
                let is_right = few.get(guess).is_some_and(|(other, _)| *other == number);
                let at = if is_right { guess } else { search_back(few, &number).ok()? };
                Some(&mut few[at].1)
            }
            Many(many, _) => many.get_mut(&number),
            Tracked(tracked) => tracked.get_numbered_mut(number),
        }
    }
}

#[inline(never)]
fn rename_last_of_many<N: Ord, S>(
    many: &mut BTreeMap<N, S>,
    rename: impl FnOnce(&N) -> Option<N>,
) -> Option<(N, &N, &mut S)> {
    let last = many.last_entry()?;
    let new = rename(last.key())?;
    let (old, state) = last.remove_entry();
    many.insert(new, state);
    many.iter_mut().next_back().map(|(new, state)| (old, new, state))
}
