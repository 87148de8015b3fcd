use std::borrow::Cow;
use std::hash::Hash;

use transom_state::KeyRef;

/// Finds the key of an element `T`.
pub trait KeySelector<T> {
    /// The key as it is stored.
    type Key;
    /// The key as it is looked up.
    type Lookup: KeyRef<Self::Key> + ?Sized;

    /// The key of `element`.
    fn key<'a>(&self, element: &'a T) -> Cow<'a, Self::Lookup>;
}

/// All elements have the key `()`.
#[derive(Clone, Copy, Debug)]
pub struct Unkeyed;

impl<T> KeySelector<T> for Unkeyed {
    type Key = ();
    type Lookup = ();

    #[inline]
    fn key<'a>(&self, _: &'a T) -> Cow<'a, ()> {
        Cow::Owned(())
    }
}

/// The selector of [`key_by`](crate::Windows::key_by).
#[derive(Clone, Copy, Debug)]
pub struct ByValue<F>(pub(crate) F);

impl<T, K: Hash + Eq + Clone, F: Fn(&T) -> K> KeySelector<T> for ByValue<F> {
    type Key = K;
    type Lookup = K;

    #[inline]
    fn key<'a>(&self, element: &'a T) -> Cow<'a, K> {
        Cow::Owned(self.0(element))
    }
}

/// The selector of [`key_by_ref`](crate::Windows::key_by_ref).
#[derive(Clone, Copy, Debug)]
pub struct ByRef<F>(pub(crate) F);

impl<T, Q: Hash + Eq + ToOwned + ?Sized, F: Fn(&T) -> &Q> KeySelector<T> for ByRef<F> {
    type Key = Q::Owned;
    type Lookup = Q;

    #[inline]
    fn key<'a>(&self, element: &'a T) -> Cow<'a, Q> {
        Cow::Borrowed(self.0(element))
    }
}
