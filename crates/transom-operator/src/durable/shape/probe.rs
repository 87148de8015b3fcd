//! A deserializer that follows a path into a type, notes what is asked for there, and fails.
//!
//! Failing means that the types along the path are never built, so their validation never runs. A
//! struct's field is reached by name. Only a tuple makes the probe build the elements before the
//! one that it wants, from [examples](super::example).

use std::any::TypeId;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::de::value::{BorrowedStrDeserializer, Error};
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error as _, IntoDeserializer, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

use super::Kind;
use super::example::Examples;

/// The way from a type to one of its children.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    /// To an element, or to a field by way of those before it. A map has its key at 0.
    Position(usize),
    /// To a field or variant by its name.
    Name(&'static str),
    /// To a field or variant by its number.
    Number(usize),
}

/// What a type asks of a deserializer. Equal requests come from the same type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Request {
    visitor: TypeId,
    pub(super) kind: Kind,
    /// The names of the fields or variants.
    pub(super) names: &'static [&'static str],
}

#[derive(Default)]
pub(super) struct Findings {
    /// The request of the type at the end of the path.
    pub(super) request: Option<Request>,
    /// Identifies the field or variant that the last step chose, among those of its type.
    pub(super) member: Option<u64>,
}

pub(super) struct Probe<'a> {
    path: &'a [Step],
    findings: &'a mut Findings,
    examples: &'a mut Examples,
}

/// Gives a visitor access to the one child that `step` leads to.
struct Access<'a> {
    step: Step,
    /// The probe for that child, until the visitor has asked for it.
    child: Option<Probe<'a>>,
}

fn stop() -> Error {
    Error::custom("the probe has ended")
}

impl<'a> Probe<'a> {
    pub(super) fn new(
        path: &'a [Step],
        findings: &'a mut Findings,
        examples: &'a mut Examples,
    ) -> Self {
        Self { path, findings, examples }
    }

    /// Takes the next step. At the end of the path, notes the request of the visitor `V` and fails.
    fn enter<V>(self, kind: Kind, names: &'static [&'static str]) -> Result<Access<'a>, Error> {
        let Some((&step, path)) = self.path.split_first() else {
            self.findings.request = Some(Request { visitor: typeid::of::<V>(), kind, names });
            return Err(stop());
        };
        Ok(Access { step, child: Some(Self { path, ..self }) })
    }

    fn primitive<V, T>(self, name: &str) -> Result<T, Error> {
        self.enter::<V>(Kind::Primitive(name.to_owned()), &[]).and(Err(stop()))
    }
}

impl<'a> Access<'a> {
    fn child(&mut self) -> Result<Probe<'a>, Error> {
        self.child.take().ok_or_else(stop)
    }

    /// Names the field or variant to the visitor.
    fn identify<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let child = self.child.as_mut().ok_or_else(stop)?;
        let identifier = match self.step {
            Step::Name(name) => seed.deserialize(BorrowedStrDeserializer::<Error>::new(name)),
            Step::Number(at) | Step::Position(at) => {
                seed.deserialize((at as u32).into_deserializer())
            }
        }?;
        if child.path.is_empty() {
            // A derived identifier is an enum with one variant for each member.
            let mut hasher = DefaultHasher::new();
            std::mem::discriminant(&identifier).hash(&mut hasher);
            child.findings.member = Some(hasher.finish());
        }
        Ok(identifier)
    }
}

macro_rules! primitives {
    ($($method:ident: $name:literal),+) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
            self.primitive::<V, _>($name)
        }
    )+};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    primitives! {
        deserialize_bool: "bool", deserialize_char: "char", deserialize_unit: "()",
        deserialize_i8: "i8", deserialize_i16: "i16", deserialize_i32: "i32",
        deserialize_i64: "i64", deserialize_i128: "i128", deserialize_f32: "f32",
        deserialize_u8: "u8", deserialize_u16: "u16", deserialize_u32: "u32",
        deserialize_u64: "u64", deserialize_u128: "u128", deserialize_f64: "f64",
        deserialize_str: "String", deserialize_string: "String"
    }

    serde::forward_to_deserialize_any!(identifier ignored_any);

    /// The encoding of snapshots cannot serve such a type either.
    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(stop())
    }

    /// Bytes are encoded just as a sequence of `u8` is.
    fn deserialize_bytes<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        self.enter::<V>(Kind::Sequence, &[])?.child()?.primitive::<V, _>("u8")
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_bytes(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self.enter::<V>(Kind::Option, &[])?.child()?)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.enter::<V>(Kind::Sequence, &[])?)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.enter::<V>(Kind::Tuple(len), &[])?)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self.enter::<V>(Kind::Map, &[])?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let access = self.enter::<V>(Kind::Struct, fields)?;
        match access.step {
            Step::Position(_) => visitor.visit_seq(access),
            Step::Name(_) | Step::Number(_) => visitor.visit_map(access),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_enum(self.enter::<V>(Kind::Enum, variants)?)
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

impl<'de> SeqAccess<'de> for Access<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        match (&mut self.step, &mut self.child) {
            (Step::Position(left @ 1..), Some(child)) => {
                *left -= 1;
                child.examples.build(seed).map(Some)
            }
            _ => seed.deserialize(self.child()?).map(Some),
        }
    }
}

impl<'de> MapAccess<'de> for Access<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        match self.step {
            Step::Position(_) => self.next_element_seed(seed),
            Step::Name(_) | Step::Number(_) => self.identify(seed).map(Some),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.child()?)
    }

    /// A visitor that asks for a whole entry needs no example of the key to reach the value.
    fn next_entry_seed<K: DeserializeSeed<'de>, V: DeserializeSeed<'de>>(
        &mut self,
        key: K,
        value: V,
    ) -> Result<Option<(K::Value, V::Value)>, Error> {
        if !matches!(self.step, Step::Position(1)) {
            self.next_key_seed(key)?;
        }
        self.next_value_seed(value).and(Err(stop()))
    }
}

impl<'de, 'a> EnumAccess<'de> for Access<'a> {
    type Error = Error;
    type Variant = Probe<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        mut self,
        seed: S,
    ) -> Result<(S::Value, Probe<'a>), Error> {
        Ok((self.identify(seed)?, self.child()?))
    }
}

impl<'de> VariantAccess<'de> for Probe<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        self.primitive::<(), _>("()")
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_struct("", fields, visitor)
    }
}
