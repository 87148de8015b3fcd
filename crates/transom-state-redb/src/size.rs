//! Estimating the heap memory of a value through `Serialize`, so that users need implement nothing
//! else.
//!
//! The encoded size would be too low: a small number takes one byte there, and eight in memory.

use std::fmt::Error;

use serde::ser::{self, Serialize, Serializer};

/// What an allocator adds to a block.
const ALLOCATION: usize = 16;

/// Estimates how many bytes `value` points to.
pub(crate) fn heap_bytes<T: Serialize>(value: &T) -> usize {
    let mut estimator = SizeEstimator::default();
    // A value that cannot be serialized is reported when it is written.
    _ = estimator.part(value);
    estimator.allocated + estimator.inline - size_of::<T>()
}

#[derive(Default)]
struct SizeEstimator {
    /// The bytes counted so far in the current allocation.
    inline: usize,
    /// The bytes of the allocations that are fully counted.
    allocated: usize,
    /// The `size_of` the value that is about to be serialized.
    type_size: usize,
}

impl SizeEstimator {
    /// Counts one field or element. It takes at least the size of its type, and more if it is boxed
    /// or borrowed.
    fn part<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.type_size = size_of_val(value);
        let end = self.inline + self.type_size;
        value.serialize(&mut *self)?;
        self.inline = self.inline.max(end);
        Ok(())
    }

    /// The end of a tuple or struct changes nothing.
    fn close(&self) -> Result<(), Error> {
        Ok(())
    }
}

/// A sequence or a map.
struct Collection<'a> {
    start: usize,
    type_size: usize,
    estimator: &'a mut SizeEstimator,
}

impl Collection<'_> {
    fn part<T: Serialize + ?Sized>(&mut self, item: &T) -> Result<(), Error> {
        self.estimator.part(item)
    }

    fn close(self) -> Result<(), Error> {
        let items = self.estimator.inline - self.start;
        let is_inline = items <= self.type_size && self.type_size > size_of::<Vec<()>>();
        if items > 0 && !is_inline {
            // A collection that grows by doubling has about 50% spare capacity on average.
            self.estimator.allocated += items + items / 2 + ALLOCATION;
            self.estimator.inline = self.start;
        }
        Ok(())
    }
}

/// Defines serializer methods that differ only in their parameters.
macro_rules! methods {
    ($($name:ident($($type:ty),*)),+ => $output:ty, |$estimator:ident| $body:expr) => {$(
        fn $name(self $(, _: $type)*) -> Result<$output, Error> {
            let $estimator = self;
            Ok($body)
        }
    )+};
}

macro_rules! numbers {
    ($($name:ident($type:ty)),+) => {
        $(methods!($name($type) => (), |estimator| estimator.inline += size_of::<$type>());)+
    };
}

type Name = &'static str;

impl<'a> Serializer for &'a mut SizeEstimator {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Collection<'a>;
    type SerializeMap = Collection<'a>;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    numbers! {
        serialize_bool(bool), serialize_char(char), serialize_f32(f32), serialize_f64(f64),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64),
        serialize_i128(i128), serialize_u128(u128)
    }

    methods! {
        serialize_none(), serialize_unit(), serialize_unit_struct(Name),
        serialize_unit_variant(Name, u32, Name)
        => (), |_estimator| ()
    }

    methods! {
        serialize_tuple(usize), serialize_tuple_struct(Name, usize), serialize_struct(Name, usize),
        serialize_tuple_variant(Name, u32, Name, usize),
        serialize_struct_variant(Name, u32, Name, usize)
        => Self, |estimator| estimator
    }

    methods! {
        serialize_seq(Option<usize>), serialize_map(Option<usize>)
        => Collection<'a>, |estimator| Collection { start: estimator.inline, type_size: estimator.type_size, estimator }
    }

    fn serialize_str(self, text: &str) -> Result<(), Error> {
        self.serialize_bytes(text.as_bytes())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<(), Error> {
        self.allocated += bytes.len() + ALLOCATION;
        // A `type_size` of 0 means an item from `collect_seq`, whose pointer nothing else counts.
        self.inline += if self.type_size == 0 { size_of::<String>() } else { 0 };
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        self.part(value)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: Name,
        value: &T,
    ) -> Result<(), Error> {
        self.part(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        _: Name,
        value: &T,
    ) -> Result<(), Error> {
        self.part(value)
    }

    /// The items come as references, so their `size_of` does not tell their size.
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<(), Error> {
        let collection = self.serialize_seq(None)?;
        for item in items {
            collection.estimator.type_size = 0;
            item.serialize(&mut *collection.estimator)?;
        }
        collection.close()
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

macro_rules! compound {
    ($type:ty, $($trait:ident { $($method:ident($($name:ty)?)),+ }),+) => {$(
        impl ser::$trait for $type {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? part: &T) -> Result<(), Error> {
                self.part(part)
            })+

            fn end(self) -> Result<(), Error> {
                self.close()
            }
        }
    )+};
}

compound! {
    &mut SizeEstimator,
    SerializeTuple { serialize_element() },
    SerializeTupleStruct { serialize_field() },
    SerializeTupleVariant { serialize_field() },
    SerializeStruct { serialize_field(Name) },
    SerializeStructVariant { serialize_field(Name) }
}

compound! {
    Collection<'_>,
    SerializeSeq { serialize_element() },
    SerializeMap { serialize_key(), serialize_value() }
}

#[cfg(test)]
mod tests {
    use transom_state::Row;

    use super::*;

    #[test]
    fn only_what_a_value_points_to_is_counted() {
        assert_eq!(heap_bytes(&(1u8, 2u64, Some(3i32))), 0);
        assert_eq!(heap_bytes(&"a".repeat(100)), 100 + ALLOCATION);
        assert_eq!(heap_bytes(&vec![0u8; 100]), 150 + ALLOCATION);
        assert_eq!(heap_bytes(&vec![(0u64, 0u64); 100]), 2400 + ALLOCATION);
        assert_eq!(heap_bytes(&vec![String::new(); 2]), 72 + 3 * ALLOCATION);
        assert_eq!(heap_bytes(&Box::new([0u64; 32])), 256 - size_of::<usize>());

        let mut row = Row::<u64, [u64; 4]>::new();
        row.insert(1, [0; 4]);
        assert_eq!(heap_bytes(&row), 0);
        row.insert(2, [0; 4]);
        assert_eq!(heap_bytes(&row), 120 + ALLOCATION);
    }
}
