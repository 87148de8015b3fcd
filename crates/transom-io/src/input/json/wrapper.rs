//! Records in an array inside an object, as in `{"next": null, "Records": [{…}, {…}]}`.
//!
//! A row may have an array of objects too. So an object is taken for a wrapper only if its records
//! are more clearly rows than it is itself.

use std::io::{self, Read};

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::lines::Nesting;
use super::shape::fields;
use crate::error::{list, quoted};
use crate::input::frame::Framer;
use crate::input::{ReadOptions, Selection, same_name};

/// So many bytes are checked for a row that is cut off, and whose brackets therefore never close.
const CHECKED: usize = 64 << 10;
/// Only so many bytes of a name count.
const NAME: usize = 256;

/// Follows JSON byte by byte, and knows which outermost array it is in.
#[derive(Default)]
struct Walker {
    nesting: Nesting,
    /// The names of the fields that lead here.
    path: Vec<Vec<u8>>,
    /// The latest string outside arrays, with its closing quote.
    string: Vec<u8>,
    /// The depth of the outermost open array.
    array: Option<usize>,
}

/// Where a byte is, in relation to the outermost arrays.
#[derive(PartialEq)]
enum Place {
    Outside,
    Opening,
    Inside,
}

impl Walker {
    #[inline]
    fn step(&mut self, byte: u8) -> Place {
        let is_syntax = self.nesting.step(byte);
        let depth = self.nesting.depth;
        if self.array.is_some() {
            self.array = self.array.filter(|&array| depth >= array);
            return Place::Inside;
        }
        match byte {
            _ if !is_syntax => self.string.extend((self.string.len() < NAME).then_some(byte)),
            b'"' => self.string.clear(),
            b':' => {
                self.string.pop();
                self.path.truncate(depth.saturating_sub(1));
                self.path.push(std::mem::take(&mut self.string));
            }
            b'[' => {
                self.path.truncate(depth - 1);
                self.array = Some(depth);
                return Place::Opening;
            }
            _ => {}
        }
        Place::Outside
    }

    /// The dotted name of the open array.
    fn array_name(&self) -> String {
        String::from_utf8_lossy(&self.path.join(&b'.')).into_owned()
    }
}

/// The first object of an input, or as much of it as a row may have.
#[derive(Default)]
struct Outline {
    /// The object with its arrays emptied.
    text: Vec<u8>,
    /// The name of each array, and the offset after its opening bracket.
    arrays: Vec<(String, usize)>,
    /// The offset after what was read of the object.
    end: usize,
}

impl Outline {
    /// Returns `None` if the input starts with a row that is cut off.
    fn read(framer: &mut Framer) -> io::Result<Option<Self>> {
        let (mut outline, mut walker) = (Self::default(), Walker::default());
        loop {
            let was_checked = outline.end >= CHECKED;
            for &byte in &framer.pending()[outline.end..] {
                outline.end += 1;
                match walker.step(byte) {
                    Place::Outside => outline.text.push(byte),
                    Place::Opening => {
                        outline.text.extend(b"[]");
                        outline.arrays.push((walker.array_name(), outline.end));
                    }
                    Place::Inside => {}
                }
                if walker.nesting.depth == 0 && !byte.is_ascii_whitespace() {
                    return Ok(Some(outline));
                }
            }
            if !was_checked && is_cut_off_row(&framer.pending()[..outline.end.min(CHECKED)]) {
                return Ok(None);
            }
            if !framer.read_more()? {
                let open_objects = walker.array.map_or(walker.nesting.depth, |array| array - 1);
                outline.text.extend(std::iter::repeat_n(b'}', open_objects));
                return Ok(Some(outline));
            }
        }
    }

    /// Whether nothing follows the object. A file that is followed may yet get more.
    fn is_alone(&self, framer: &mut Framer) -> io::Result<bool> {
        while framer.pending()[self.end..].trim_ascii().is_empty() {
            match framer.read_more() {
                Ok(true) => {}
                Ok(false) => return Ok(true),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        Ok(false)
    }
}

/// Whether `start` is invalid JSON, and has a whole object on its second line. In an array, a comma
/// would follow that object.
fn is_cut_off_row(start: &[u8]) -> bool {
    let second = start.split(|byte| b"\r\n".contains(byte)).filter(|it| !it.is_empty()).nth(1);
    matches!(second.map(<[u8]>::trim_ascii_end), Some([b'{', .., b'}']))
        && serde_json::from_slice::<IgnoredAny>(start).is_err_and(|error| !error.is_eof())
}

/// How much an object looks like a row of the job. More is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    time: Evidence,
    /// How many of the selected columns it has.
    selected: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    #[default]
    None,
    /// A number that may be a time.
    Weak,
    Strong,
}

impl Fit {
    fn of(object: &[u8], options: &ReadOptions, selection: &Selection) -> Self {
        let fields = fields(object);
        let has = |name: &str| fields.iter().any(|(field, _)| same_name(field, name));
        let selected = selection.names().filter(|name| has(name)).count();
        let of_value = |value: &[u8]| match value {
            [b'"', text @ .., b'"'] if options.times.is_written_time(text) => Evidence::Strong,
            [b'"', text @ .., b'"'] | text if options.times.parser().parse(text).is_ok() => {
                Evidence::Weak
            }
            _ => Evidence::None,
        };
        let strong_if = |is_there| if is_there { Evidence::Strong } else { Evidence::None };
        let time = match &selection.time {
            _ if options.without_time => strong_if(selected > 0),
            Some(name) => strong_if(has(name)),
            None => fields.iter().map(|(_, value)| of_value(value)).max().unwrap_or_default(),
        };
        Self { time, selected }
    }
}

/// Where a wrapper has its records.
#[derive(Clone)]
pub(in crate::input) struct Wrapper {
    /// The dotted name of the array.
    pub(in crate::input) array: String,
    /// The other arrays of objects, which were found to hold no rows.
    others: Vec<String>,
}

impl Wrapper {
    /// Decides whether the object that the `framer` starts with is a wrapper.
    pub(in crate::input) fn find(
        framer: &mut Framer,
        options: &ReadOptions,
        selection: &Selection,
    ) -> io::Result<Option<Self>> {
        let outline = Outline::read(framer)?;
        let Some(outline) =
            outline.filter(|it| !it.arrays.is_empty() && !fields(&it.text).is_empty())
        else {
            return Ok(None);
        };
        let fit = |object: &[u8]| Fit::of(object, options, selection);
        let content = |start: usize| framer.pending()[start..].trim_ascii_start();
        let of_objects = |(name, start): &(String, usize)| {
            let rest = Some(content(*start)).filter(|rest| rest.starts_with(b"{"))?;
            let first =
                serde_json::Deserializer::from_slice(rest).into_iter::<&RawValue>().next()?;
            Some((name.clone(), first.map(|it| fit(it.get().as_bytes())).unwrap_or_default()))
        };
        let mut arrays: Vec<_> = outline.arrays.iter().filter_map(of_objects).collect();
        // An export without rows has only an empty array, and no time in any field.
        if let ([], [(name, start)]) = (&arrays[..], &outline.arrays[..])
            && content(*start).starts_with(b"]")
            && Fit::of(&outline.text, options, &Selection::default()) == Fit::default()
            && !options.without_time
        {
            arrays.push((name.clone(), Fit::default()));
        }
        let Some(best) = arrays.iter().map(|(_, fit)| *fit).max() else { return Ok(None) };
        let outer = fit(&outline.text);
        let is_row = outer.time == Evidence::Strong
            && outer.selected > 0
            && outer.selected == selection.names().count();
        let is_wrapper = best.time > outer.time
            || (best.time == outer.time
                && !is_row
                && !options.without_time
                && outline.is_alone(framer)?);
        let (best, others): (Vec<_>, Vec<_>) = arrays.into_iter().partition(|it| it.1 == best);
        let names = |arrays: Vec<(String, Fit)>| Vec::from_iter(arrays.into_iter().map(|it| it.0));
        match &names(best)[..] {
            _ if !is_wrapper => Ok(None),
            [array] => Ok(Some(Self { array: array.clone(), others: names(others) })),
            several => Err(several_arrays(several)),
        }
    }

    /// Reads only the records of `stream`, as one array for each wrapper.
    pub(in crate::input) fn unwrap<R: Read>(self, stream: R) -> impl Read {
        let (walker, array) = (Walker::default(), Array::Other);
        Unwrapped { stream, wrapper: self, walker, array, has_records: false }
    }
}

fn several_arrays(names: &[String]) -> io::Error {
    let names = list(names);
    io::Error::other(format!("the JSON object has several arrays of records, {names}; extract one"))
}

struct Unwrapped<R> {
    stream: R,
    wrapper: Wrapper,
    walker: Walker,
    array: Array,
    /// Whether the open wrapper has had the array of records.
    has_records: bool,
}

/// What the latest array holds.
#[derive(PartialEq)]
enum Array {
    Records,
    /// Its first element is still to come.
    Unknown,
    Other,
}

impl<R> Unwrapped<R> {
    /// Whether `byte` belongs to the records. Whatever else may hold rows is an error.
    #[inline]
    fn keeps(&mut self, byte: u8) -> io::Result<bool> {
        let (Wrapper { array, others }, depth) = (&self.wrapper, self.walker.nesting.depth);
        let place = self.walker.step(byte);
        match place {
            Place::Inside if self.array == Array::Records => return Ok(true),
            _ if byte.is_ascii_whitespace() => {}
            _ if depth == 0 && byte == b'{' => self.has_records = false,
            _ if depth == 0 || (self.walker.nesting.depth == 0 && !self.has_records) => {
                let name = quoted(array);
                return Err(io::Error::other(format!("a later JSON value has no array {name}")));
            }
            Place::Opening => {
                self.array = match self.walker.array_name() {
                    name if name == *array => Array::Records,
                    name if others.contains(&name) => Array::Other,
                    _ => Array::Unknown,
                };
                self.has_records |= self.array == Array::Records;
                return Ok(self.array == Array::Records);
            }
            Place::Inside if self.array == Array::Unknown && byte == b'{' => {
                return Err(several_arrays(&[array.clone(), self.walker.array_name()]));
            }
            Place::Inside | Place::Outside => self.array = Array::Other,
        }
        Ok(false)
    }
}

impl<R: Read> Read for Unwrapped<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (length, mut kept) = (self.stream.read(buffer)?, 0);
            if length == 0 && !buffer.is_empty() && self.walker.nesting.depth > 0 {
                let reason = "the JSON object is cut off, or has a bracket or quote too few";
                return Err(io::Error::other(reason));
            }
            for at in 0..length {
                buffer[kept] = buffer[at];
                kept += usize::from(self.keeps(buffer[at])?);
            }
            if kept > 0 || length == 0 {
                return Ok(kept);
            }
        }
    }
}
