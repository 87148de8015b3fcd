//! Keys and rows as bytes. No encoded key is the start of another, so what follows a key in the
//! store does not change its order.

use std::io;

use serde::{Deserialize, Serialize};

use crate::error::from_postcard;

/// Appends `value` to `bytes`.
#[inline]
pub(crate) fn encode(value: &impl Serialize, bytes: &mut Vec<u8>) -> io::Result<()> {
    postcard::serialize_with_flavor(value, Append(bytes)).map_err(from_postcard)
}

#[inline]
pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(from_postcard)
}

struct Append<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Append<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        // Most are numbers of a few bytes, for which a call of `memcpy` costs more than a loop.
        if bytes.len() <= 10 {
            bytes.iter().for_each(|&byte| self.0.push(byte));
        } else {
            self.0.extend_from_slice(bytes);
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
