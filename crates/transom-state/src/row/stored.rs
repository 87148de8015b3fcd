//! A row is stored as the sequence of its entries, whatever its storage.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{SeqAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Row;

impl<N: Ord + Serialize, S: Serialize, Cache: Default> Serialize for Row<N, S, Cache> {
    fn serialize<To: Serializer>(&self, to: To) -> Result<To::Ok, To::Error> {
        let (mut entries, mut result) = (to.serialize_seq(Some(self.len()))?, Ok(()));
        self.for_each(|namespace, state| {
            if result.is_ok() {
                result = entries.serialize_element(&(namespace, state));
            }
        });
        result.and_then(|()| entries.end())
    }
}

impl<'de, N, S, Cache: Default> Deserialize<'de> for Row<N, S, Cache>
where
    N: Ord + Deserialize<'de>,
    S: Deserialize<'de>,
{
    fn deserialize<From: Deserializer<'de>>(from: From) -> Result<Self, From::Error> {
        from.deserialize_seq(Entries(PhantomData))
    }
}

struct Entries<R>(PhantomData<R>);

impl<'de, N, S, Cache: Default> Visitor<'de> for Entries<Row<N, S, Cache>>
where
    N: Ord + Deserialize<'de>,
    S: Deserialize<'de>,
{
    type Value = Row<N, S, Cache>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence of namespaces and their states")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut row = Row::default();
        while let Some((namespace, state)) = entries.next_element()? {
            row.get_or_insert_with(namespace, || state);
        }
        Ok(row)
    }
}
