use std::io::Read;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Location, bytes};
use crate::Error;

impl Location {
    /// Reads the whole input as one text. It is decompressed, and decoded if it has a byte-order
    /// mark.
    pub fn read_text(&self) -> Result<Vec<u8>, Error> {
        let mut text = Vec::new();
        let read = bytes::open(self, Arc::default()).and_then(|opened| {
            let mut decoder = DecodeReaderBytesBuilder::new();
            decoder.utf8_passthru(true).strip_bom(true).build(opened.stream).read_to_end(&mut text)
        });
        read.map(|_| text).map_err(Error::io(&self.to_string()))
    }
}
