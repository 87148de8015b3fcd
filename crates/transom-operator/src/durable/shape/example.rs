//! Building some value of any type, so that a probe can pass over the first elements of a tuple.
//!
//! The first attempt is the plainest value: 1, `None`, an empty list, the first variant. A type that
//! rejects it gets other ones, up to [`ATTEMPTS`].

use std::any::TypeId;
use std::collections::HashMap;

use serde::de::value::Error;
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error as _, IntoDeserializer, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

const ATTEMPTS: usize = 12;
const NUMBERS: [u16; ATTEMPTS] = [1, 0, 2, 3, 4, 8, 10, 20, 64, 100, 200, 2000];
const LENGTHS: [usize; ATTEMPTS] = [0, 1, 2, 3, 4, 6, 8, 12, 16, 20, 32, 64];
const TEXTS: [&str; ATTEMPTS] = [
    "1",
    "",
    "a",
    "AAA",
    "2000-01-01",
    "00:00:00",
    "2000-01-01T00:00:00",
    "2000-01-01T00:00:00Z",
    "1.1.1",
    "a@example.com",
    "https://example.com/",
    "00000000-0000-0000-0000-000000000000",
];

/// Builds examples, and remembers which attempt each type has come to.
#[derive(Default)]
pub(super) struct Examples {
    attempts: HashMap<TypeId, usize>,
    /// The types that are being built, outermost first. After a failure, they are those that failed.
    building: Vec<TypeId>,
}

impl Examples {
    pub(super) fn build<'de, S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<S::Value, Error> {
        self.build_within(seed, 0)
    }

    /// Moves the innermost type that failed and has attempts left to its next one. Returns whether
    /// there was such a type.
    pub(super) fn move_on(&mut self) -> bool {
        std::mem::take(&mut self.building).into_iter().rev().any(|failed| {
            let attempt = self.attempts.entry(failed).or_default();
            *attempt += 1;
            *attempt < ATTEMPTS
        })
    }

    fn build_within<'de, S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
        inherited: usize,
    ) -> Result<S::Value, Error> {
        let (id, depth) = (typeid::of::<S>(), self.building.len());
        if self.building.contains(&id) {
            return Err(Error::custom("this example would never end"));
        }
        self.building.push(id);
        let attempt = self.attempts.get(&id).copied().filter(|&it| it < ATTEMPTS).unwrap_or(0);
        let primitives = if attempt > 0 { attempt } else { inherited };
        let value = seed.deserialize(Example { examples: self, attempt, primitives })?;
        self.building.truncate(depth);
        Ok(value)
    }
}

/// The deserializer of one example.
struct Example<'a> {
    examples: &'a mut Examples,
    /// Chooses lengths and variants.
    attempt: usize,
    /// Chooses numbers and texts. Children inherit it, because a type may validate its fields.
    primitives: usize,
}

/// The children of an example.
struct Children<'a> {
    parent: Example<'a>,
    len: usize,
    given: usize,
}

impl<'a> Example<'a> {
    fn children(self, len: usize) -> Children<'a> {
        Children { parent: self, len, given: 0 }
    }
}

macro_rules! numbers {
    ($($method:ident: $visit:ident),+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(NUMBERS[self.primitives] as _)
        }
    )+};
}

impl<'de> Deserializer<'de> for Example<'_> {
    type Error = Error;

    numbers! {
        deserialize_i8: visit_i8, deserialize_i16: visit_i16, deserialize_i32: visit_i32,
        deserialize_i64: visit_i64, deserialize_i128: visit_i128, deserialize_f32: visit_f32,
        deserialize_u8: visit_u8, deserialize_u16: visit_u16, deserialize_u32: visit_u32,
        deserialize_u64: visit_u64, deserialize_u128: visit_u128, deserialize_f64: visit_f64
    }

    serde::forward_to_deserialize_any!(unit unit_struct identifier ignored_any);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.primitives % 2 == 1)
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_char(TEXTS[self.primitives].chars().next().unwrap_or(' '))
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_borrowed_str(TEXTS[self.primitives])
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_borrowed_bytes(&[1; LENGTHS[ATTEMPTS - 1]][..LENGTHS[self.attempt]])
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_bytes(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.attempt % 2 == 1 {
            visitor.visit_some(Self { attempt: self.attempt / 2, ..self })
        } else {
            visitor.visit_none()
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let len = LENGTHS[self.attempt];
        visitor.visit_seq(self.children(len))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let len = 2 * LENGTHS[self.attempt];
        visitor.visit_map(self.children(len))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.children(len))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(self)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

impl<'de> SeqAccess<'de> for Children<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if self.given == self.len {
            return Ok(None);
        }
        // Every other attempt gives ascending numbers, for a type such as a range.
        let Example { examples, primitives, .. } = &mut self.parent;
        let rise = if *primitives % 2 == 1 { self.given } else { 0 };
        self.given += 1;
        examples.build_within(seed, (*primitives + rise) % ATTEMPTS).map(Some)
    }
}

impl<'de> MapAccess<'de> for Children<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.next_element_seed(seed)?.ok_or_else(|| Error::custom("the map has ended"))
    }
}

impl<'de> EnumAccess<'de> for Example<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        let number = IntoDeserializer::<Error>::into_deserializer(self.attempt as u32);
        Ok((seed.deserialize(number)?, self))
    }
}

impl<'de> VariantAccess<'de> for Example<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        self.examples.build_within(seed, self.primitives)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(fields.len(), visitor)
    }
}
