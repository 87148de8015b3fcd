//! Encoding rows inside a backend's callback, which cannot return an error.

use std::mem;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{decode, encoding};
use crate::Error;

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
        let bytes = postcard::to_extend(first, mem::take(&mut self.bytes)).map_err(encoding)?;
        let middle = bytes.len();
        self.bytes = postcard::to_extend(second, bytes).map_err(encoding)?;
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
