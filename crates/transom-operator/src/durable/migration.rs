//! Converting parts of a stored row from their old types to their new ones.
//!
//! A row is converted as bytes before it is decoded, so neither the engine's types nor the backends
//! know of migrations.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Shape, decode, encoding};
use crate::Error;

type Convert = dyn Fn(&[u8]) -> Result<Vec<u8>, Error> + Send + Sync;

/// A conversion of one part of the state from an old type to a new one.
#[derive(Clone)]
#[non_exhaustive]
pub struct Migration {
    /// The name of the part, as in [`Durable::shapes`](super::Durable::shapes).
    pub part: String,
    /// The shape of the old type.
    pub old: Shape,
    /// The shape of the new type.
    pub new: Shape,
    old_length: fn(&[u8]) -> Result<usize, Error>,
    convert: Arc<Convert>,
}

impl Migration {
    /// Converts each stored value of `part` with `convert`.
    pub fn new<Old, New>(
        part: impl Into<String>,
        convert: impl Fn(Old) -> New + Send + Sync + 'static,
    ) -> Self
    where
        Old: DeserializeOwned,
        New: Serialize + DeserializeOwned,
    {
        Self {
            part: part.into(),
            old: Shape::of::<Old>(),
            new: Shape::of::<New>(),
            old_length: length_of::<Old>,
            convert: Arc::new(move |old| encode(&convert(decode(old)?))),
        }
    }
}

impl fmt::Debug for Migration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Migration").field(&self.part).finish()
    }
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    postcard::to_extend(value, Vec::new()).map_err(encoding)
}

/// The length of the `T` at the start of `bytes`.
fn length_of<T: DeserializeOwned>(bytes: &[u8]) -> Result<usize, Error> {
    let (_, rest) = postcard::take_from_bytes::<T>(bytes).map_err(encoding)?;
    Ok(bytes.len() - rest.len())
}

/// Copies a stored row field by field, and converts the parts that have migrations.
pub struct RowMigrator<'a> {
    migrations: &'a [&'a Migration],
    old: &'a [u8],
    new: Vec<u8>,
}

impl<'a> RowMigrator<'a> {
    /// Starts at the beginning of `row`. The `migrations` of one part are applied in order.
    pub(crate) fn new(row: &'a [u8], migrations: &'a [&'a Migration]) -> Self {
        Self { migrations, old: row, new: Vec::with_capacity(row.len()) }
    }

    /// Copies the next field, which is a `T`, and returns its value.
    pub(crate) fn copy<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        let (value, rest) = postcard::take_from_bytes(self.old).map_err(encoding)?;
        self.new.extend_from_slice(&self.old[..self.old.len() - rest.len()]);
        self.old = rest;
        Ok(value)
    }

    /// Copies the length of a sequence, and calls `entry` for each of its entries.
    pub(crate) fn sequence(
        &mut self,
        mut entry: impl FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        (0..self.copy::<usize>()?).try_for_each(|_| entry(self))
    }

    /// Converts the next field, which is `part`. Without a migration it is a `T`, and is copied.
    pub(crate) fn part<T: DeserializeOwned>(&mut self, part: &str) -> Result<(), Error> {
        let (field, rest) = self.split::<T>(part)?;
        let mut migrations = self.migrations.iter().filter(|it| it.part == part);
        self.new.extend(migrations.try_fold(field.to_vec(), |old, it| (it.convert)(&old))?);
        self.old = rest;
        Ok(())
    }

    /// The `Next` that follows the next field, which is `part`.
    pub(crate) fn peek_behind<T, Next>(&self, part: &str) -> Result<Next, Error>
    where
        T: DeserializeOwned,
        Next: DeserializeOwned,
    {
        postcard::from_bytes(self.split::<T>(part)?.1).map_err(encoding)
    }

    /// Writes `value` in place of the next field, which is `part`, and calls no migration.
    pub(crate) fn replace<T>(&mut self, part: &str, value: &T) -> Result<(), Error>
    where
        T: Serialize + DeserializeOwned,
    {
        self.old = self.split::<T>(part)?.1;
        self.new.extend(encode(value)?);
        Ok(())
    }

    /// Copies the remaining fields, and returns the new row.
    pub(crate) fn finish(mut self) -> Vec<u8> {
        self.new.extend_from_slice(self.old);
        self.new
    }

    /// The bytes of the next field, and those after it.
    fn split<T: DeserializeOwned>(&self, part: &str) -> Result<(&'a [u8], &'a [u8]), Error> {
        let length = match self.migrations.iter().find(|it| it.part == part) {
            Some(first) => (first.old_length)(self.old)?,
            None => length_of::<T>(self.old)?,
        };
        Ok(self.old.split_at(length))
    }
}
