//! Makes a line of JSON of a record: its value, and its key and headers if they are selected.

use std::sync::atomic::AtomicBool;

use rdkafka::Message;
use rdkafka::message::{Header, Headers};
use serde::de::IgnoredAny;

use super::registry::{Schemas, Unframed};
use crate::input::{Records, guarded, same_name};
use crate::{Error, Hint, Selection};

const KEY: &str = "kafka.key";
const KEY_FIELDS: &str = "kafka.key.";
const HEADERS: &str = "kafka.headers.";

/// The rest of `column`, if it starts with `prefix`.
fn after<'a>(prefix: &str, column: &'a str) -> Option<&'a str> {
    let (start, rest) = column.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// Turns the records of one partition into rows.
pub(super) struct RowMaker {
    /// Whether the key is selected as a whole, and whether any field of it is.
    has_key: bool,
    has_key_fields: bool,
    /// The names of the selected headers.
    headers: Vec<String>,
    schemas: Option<Schemas>,
    /// Buffers for the row, and for its value or key as JSON.
    line: Vec<u8>,
    json: Vec<u8>,
}

impl RowMaker {
    pub(super) fn new(selection: &Selection, schemas: Option<Schemas>) -> Self {
        let has_key_fields = selection.names().any(|name| after(KEY_FIELDS, name).is_some());
        let has_key = selection.names().any(|name| same_name(name, KEY));
        let headers = selection.names().filter_map(|name| after(HEADERS, name)).map(str::to_owned);
        Self {
            has_key,
            has_key_fields,
            headers: headers.collect(),
            schemas,
            line: Vec::new(),
            json: Vec::new(),
        }
    }

    /// Adds `record` to `records`. It may wait for the schema registry, unless it `is_cancelled`.
    #[inline]
    pub(super) fn push(
        &mut self,
        record: &impl Message,
        records: &mut Records,
        is_cancelled: &AtomicBool,
    ) -> Result<(), Error> {
        let (offset, time) = (record.offset() as u64, || record.timestamp().to_millis());
        match record.payload() {
            None => records.skip_tombstone(offset),
            Some(value) if !self.uses_key() && self.headers.is_empty() && !is_framed(value) => {
                records.push(offset, time, value);
            }
            Some(value) => match self.make_line(record, value, is_cancelled)? {
                None => records.push(offset, time, &self.line),
                Some((reason, hint)) => {
                    // Unlike the bytes themselves, their digits make one line.
                    records.push(offset, time, hex(value).as_bytes());
                    records.refuse_last(reason, hint);
                }
            },
        }
        Ok(())
    }

    fn uses_key(&self) -> bool {
        self.has_key || self.has_key_fields
    }

    /// Writes the row to `self.line`, or says why the value cannot be decoded.
    fn make_line(
        &mut self,
        record: &impl Message,
        value: &[u8],
        is_cancelled: &AtomicBool,
    ) -> Result<Option<(String, Option<Hint>)>, Error> {
        self.line.clear();
        self.line.push(b'{');
        if self.uses_key() {
            self.write_key(record.key(), is_cancelled)?;
        }
        for name in &self.headers {
            if let Some(header) = record.headers().and_then(|all| last_named(all, name)) {
                write_field(&mut self.line, &format!("{HEADERS}{name}"), &header.value.map(text));
            }
        }
        let value = if is_framed(value) {
            let Some(schemas) = &mut self.schemas else {
                let reason = "has the framing of a schema registry".to_owned();
                return Ok(Some((reason, Some(Hint::SchemaRegistry))));
            };
            if let Unframed::Bad(reason) = schemas.unframe(value, &mut self.json, is_cancelled)? {
                return Ok(Some((reason, None)));
            }
            &self.json
        } else {
            value
        };
        // The value's own fields come last, and so take precedence.
        match value.trim_ascii_start().strip_prefix(b"{") {
            Some(fields) => {
                if fields.trim_ascii_start().starts_with(b"}") {
                    self.line.pop_if(|byte| *byte == b',');
                }
                self.line.extend_from_slice(fields);
            }
            None => value.clone_into(&mut self.line),
        }
        Ok(None)
    }

    fn write_key(&mut self, key: Option<&[u8]>, is_cancelled: &AtomicBool) -> Result<(), Error> {
        let Some(key) = key else {
            self.has_key.then(|| write_field(&mut self.line, KEY, &()));
            return Ok(());
        };
        // A binary number may only look framed, so a key that cannot be decoded is taken as it is.
        let is_decoded = match self.schemas.as_mut().filter(|_| is_framed(key)) {
            Some(schemas) => schemas.unframe(key, &mut self.json, is_cancelled)? == Unframed::Json,
            None => false,
        };
        let key = if is_decoded { self.json.trim_ascii() } else { key };
        let is_object = key.trim_ascii_start().starts_with(b"{");
        let is_wanted_as_json =
            if is_object { self.has_key_fields } else { self.has_key && is_decoded };
        if is_wanted_as_json && serde_json::from_slice::<IgnoredAny>(key).is_ok() {
            self.line.extend([b"\"", KEY.as_bytes(), b"\":", key, b","].into_iter().flatten());
        } else if self.has_key {
            write_field(&mut self.line, KEY, &text(key));
        }
        Ok(())
    }
}

/// The last header with this `name`, which is the one that Kafka's own clients take.
fn last_named<'a>(headers: &'a impl Headers, name: &str) -> Option<Header<'a, &'a [u8]>> {
    // rdkafka panics on a name that is not UTF-8, and no column can have such a name.
    let readable = |index| guarded(|| headers.try_get(index)).ok().flatten();
    (0..headers.count()).rev().filter_map(readable).find(|header| same_name(header.key, name))
}

/// Whether `bytes` start with the registry's magic byte and the ID of a schema. No JSON does.
#[inline]
fn is_framed(bytes: &[u8]) -> bool {
    matches!(bytes, [0, _, _, _, _, ..])
}

/// Appends a field and a comma.
fn write_field(line: &mut Vec<u8>, name: &str, value: &impl serde::Serialize) {
    write_json(line, name);
    line.push(b':');
    write_json(line, value);
    line.push(b',');
}

pub(super) fn write_json(out: &mut Vec<u8>, value: &(impl serde::Serialize + ?Sized)) {
    serde_json::to_writer(out, value).expect("a vector takes any text or number");
}

/// `bytes` themselves if they are text, and otherwise their digits.
pub(super) fn text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    let is_binary = |it: char| it.is_ascii_control() && !it.is_ascii_whitespace();
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains(is_binary));
    text.map_or_else(|| hex(bytes).into(), Into::into)
}

fn hex(bytes: &[u8]) -> String {
    format!("0x{:x}", bytes::Bytes::copy_from_slice(bytes))
}
