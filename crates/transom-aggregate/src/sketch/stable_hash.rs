//! Hashing that gives the same result on every platform and with every release of Rust.

use std::borrow::Cow;
use std::hash::Hasher;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::rc::Rc;
use std::sync::Arc;

/// A value that [`ApproxDistinct`](crate::ApproxDistinct) can count.
///
/// A sketch holds hashes, and outlives the program in a snapshot. If a value hashed differently
/// after a restore, it would be counted twice. The standard library's `Hash` may differ between
/// platforms and releases; the bytes that this trait writes never change.
///
/// For a type of your own, hash its fields in order:
///
/// ```
/// use std::hash::Hasher;
/// use transom_aggregate::StableHash;
///
/// struct Visitor {
///     site: u32,
///     name: String,
/// }
///
/// impl StableHash for Visitor {
///     fn stable_hash(&self, hasher: &mut impl Hasher) {
///         (self.site, &self.name).stable_hash(hasher);
///     }
/// }
/// ```
///
/// For an enum, hash the number of the variant as an `i64`, and then its fields.
#[diagnostic::on_unimplemented(
    message = "`ApproxDistinct` cannot count values of type `{Self}`",
    note = "implement `StableHash` for it, or count a tuple of its fields"
)]
pub trait StableHash {
    /// Writes bytes that tell this value from all others of its type.
    fn stable_hash(&self, hasher: &mut impl Hasher);

    /// Hashes each of `values`. Bytes do so in one call.
    #[doc(hidden)]
    #[inline]
    fn stable_hash_each(values: &[Self], hasher: &mut impl Hasher)
    where
        Self: Sized,
    {
        values.iter().for_each(|value| value.stable_hash(hasher));
    }
}

impl StableHash for u8 {
    #[inline]
    fn stable_hash(&self, hasher: &mut impl Hasher) {
        hasher.write_u8(*self);
    }

    #[inline]
    fn stable_hash_each(values: &[Self], hasher: &mut impl Hasher) {
        hasher.write(values);
    }
}

/// Hashes each type as the little-endian bytes of an unsigned integer.
macro_rules! integers {
    ($($write:ident($unsigned:ty): $($type:ty),+;)+) => {$($(
        impl StableHash for $type {
            #[inline]
            fn stable_hash(&self, hasher: &mut impl Hasher) {
                hasher.$write((*self as $unsigned).to_le());
            }
        }
    )+)+};
}

integers! {
    write_u8(u8): i8, bool;
    write_u16(u16): u16, i16;
    write_u32(u32): u32, i32, char;
    write_u64(u64): u64, i64, usize, isize;
    write_u128(u128): u128, i128;
}

/// Hashes each type as the value that an expression makes of it.
macro_rules! hash_as {
    ($([$($generics:tt)*] $type:ty: |$this:ident| $value:expr;)+) => {$(
        impl<$($generics)*> StableHash for $type {
            #[inline]
            fn stable_hash(&self, hasher: &mut impl Hasher) {
                let $this = self;
                $value.stable_hash(hasher);
            }
        }
    )+};
}

hash_as! {
    [T: StableHash + ?Sized] &T: |it| **it;
    [T: StableHash + ?Sized] Box<T>: |it| **it;
    [T: StableHash + ?Sized] Rc<T>: |it| **it;
    [T: StableHash + ?Sized] Arc<T>: |it| **it;
    [T: StableHash + ToOwned + ?Sized] Cow<'_, T>: |it| **it;
    [T: StableHash] Vec<T>: |it| it[..];
    [T: StableHash, const N: usize] [T; N]: |it| it[..];
    [] String: |it| it[..];
    [] Ipv4Addr: |it| u32::from_le_bytes(it.octets());
    [] Ipv6Addr: |it| u128::from_le_bytes(it.octets());
}

impl StableHash for str {
    /// The byte 0xFF, which UTF-8 never holds, marks the end.
    #[inline]
    fn stable_hash(&self, hasher: &mut impl Hasher) {
        hasher.write(self.as_bytes());
        hasher.write_u8(0xff);
    }
}

impl<T: StableHash> StableHash for [T] {
    #[inline]
    fn stable_hash(&self, hasher: &mut impl Hasher) {
        self.len().stable_hash(hasher);
        T::stable_hash_each(self, hasher);
    }
}

impl<T: StableHash> StableHash for Option<T> {
    #[inline]
    fn stable_hash(&self, hasher: &mut impl Hasher) {
        match self {
            None => 0i64.stable_hash(hasher),
            Some(value) => (1i64, value).stable_hash(hasher),
        }
    }
}

impl StableHash for IpAddr {
    #[inline]
    fn stable_hash(&self, hasher: &mut impl Hasher) {
        match self {
            Self::V4(address) => (0i64, address).stable_hash(hasher),
            Self::V6(address) => (1i64, address).stable_hash(hasher),
        }
    }
}

/// Implements the trait for the tuple of all these types, and for each shorter one.
macro_rules! tuples {
    () => {};
    ($First:ident $first:ident $(, $Rest:ident $rest:ident)*) => {
        impl<$First: StableHash, $($Rest: StableHash),*> StableHash for ($First, $($Rest,)*) {
            #[inline]
            fn stable_hash(&self, hasher: &mut impl Hasher) {
                let ($first, $($rest,)*) = self;
                $first.stable_hash(hasher);
                $($rest.stable_hash(hasher);)*
            }
        }
        tuples!($($Rest $rest),*);
    };
}

tuples!(A a, B b, C c, D d, E e, F f, G g, H h);
