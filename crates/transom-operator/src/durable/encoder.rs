//! Encoding rows inside a backend's callback, which cannot return an error.

use postcard::ser_flavors::Flavor;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{decode, encoding};
use crate::Error;

/// Appends the encoding of `value` to `bytes`.
#[inline]
pub fn append(value: &impl Serialize, bytes: &mut Vec<u8>) -> Result<(), Error> {
    postcard::serialize_with_flavor(value, Appender(bytes)).map_err(encoding)
}

/// `postcard::to_extend` goes through an iterator for every field, which is slower.
struct Appender<'a>(&'a mut Vec<u8>);

impl Flavor for Appender<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match *bytes {
            [byte] => self.0.push(byte),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    #[inline(always)]
    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

/// Encodes values into one buffer, and keeps the first error.
#[derive(Default)]
pub(super) struct Encoder {
    bytes: Vec<u8>,
    pairs: u64,
    error: Option<Error>,
}

impl Encoder {
    /// The encodings of `first` and `second`, or `None` once anything has failed.
    #[inline]
    pub(super) fn pair<A, B>(&mut self, first: &A, second: &B) -> Option<(&[u8], &[u8])>
    where
        A: Serialize + DeserializeOwned,
        B: Serialize + DeserializeOwned,
    {
        if self.error.is_some() {
            return None;
        }
        let middle = self.encode(first, second).map_err(|error| self.error = Some(error)).ok()?;
        Some(self.bytes.split_at(middle))
    }

    #[inline]
    fn encode<A, B>(&mut self, first: &A, second: &B) -> Result<usize, Error>
    where
        A: Serialize + DeserializeOwned,
        B: Serialize + DeserializeOwned,
    {
        self.bytes.clear();
        append(first, &mut self.bytes)?;
        let middle = self.bytes.len();
        append(second, &mut self.bytes)?;
        // Some types encode but cannot be decoded. Better to learn that now than after a crash.
        if self.pairs < 256 || self.pairs.is_multiple_of(64) {
            decode::<(A, B)>(&self.bytes)?;
        }
        self.pairs += 1;
        Ok(middle)
    }

    pub(super) fn finish(self) -> Result<(), Error> {
        self.error.map_or(Ok(()), Err)
    }
}
