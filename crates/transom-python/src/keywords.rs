//! The values of keywords. Each is taken once, and whatever is left is unknown.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDelta, PyDict, PyInt, PyString, PyTzInfo};
use strum::VariantNames;

use crate::error::{QueryError, invalid};

const MILLIS_PER_DAY: i128 = 86_400_000;

pub(crate) struct Keywords<'py> {
    left: Bound<'py, PyDict>,
    /// The keywords that have been asked for, and whether each was given.
    known: Vec<(&'static str, bool)>,
}

impl<'py> Keywords<'py> {
    pub(crate) fn new(given: &Bound<'py, PyDict>) -> PyResult<Self> {
        Ok(Self { left: given.copy()?, known: Vec::new() })
    }

    /// What `convert` makes of a keyword's value. `None` is the same as no value.
    pub(crate) fn take<T>(
        &mut self,
        keyword: &'static str,
        convert: impl FnOnce(Value<'py>) -> PyResult<T>,
    ) -> PyResult<Option<T>> {
        let object = self.left.call_method1("pop", (keyword, self.left.py().None()))?;
        self.known.push((keyword, !object.is_none()));
        (!object.is_none()).then(|| convert(Value { keyword, object })).transpose()
    }

    fn has_taken(&self, keyword: &str) -> bool {
        self.known.contains(&(keyword, true))
    }

    /// Refuses more than one of these `keywords`, which have been taken.
    pub(crate) fn at_most_one_of(&self, keywords: &[&str]) -> PyResult<()> {
        match Vec::from_iter(keywords.iter().filter(|it| self.has_taken(it)))[..] {
            [a, b, ..] => Err(QueryError::new_err(format!("`{a}` does not go with `{b}`"))),
            _ => Ok(()),
        }
    }

    /// Refuses any of these `keywords`, which have been taken, for this `reason`.
    pub(crate) fn none_of(&self, keywords: &[&str], reason: &str) -> PyResult<()> {
        keywords.iter().find(|it| self.has_taken(it)).map_or(Ok(()), |it| Err(invalid(it, reason)))
    }

    /// Refuses a keyword that has not been taken, as Python would for this `function`.
    pub(crate) fn finish(self, function: &str) -> PyResult<()> {
        let Some((unknown, _)) = self.left.iter().next() else { return Ok(()) };
        let (unknown, mut known) = (unknown.to_string(), self.known.iter().map(|it| it.0));
        let nearest = transom_io::nearest_name(&unknown, known.clone());
        let nearest = nearest.or_else(|| known.find(|it| it.starts_with(&unknown)));
        let guess = nearest.map(|it| format!(". Did you mean '{it}'?")).unwrap_or_default();
        let message = format!("{function}() got an unexpected keyword argument '{unknown}'{guess}");
        Err(PyTypeError::new_err(message))
    }
}

/// The value of an argument, with the name that errors give it.
pub(crate) struct Value<'py> {
    pub(crate) keyword: &'static str,
    pub(crate) object: Bound<'py, PyAny>,
}

impl Value<'_> {
    pub(crate) fn wrong_type(&self, expected: &str) -> PyErr {
        let found = self.object.get_type().name().map(|it| it.to_string()).unwrap_or_default();
        PyTypeError::new_err(format!("`{}` must be {expected}, not {found}", self.keyword))
    }

    pub(crate) fn text(self) -> PyResult<String> {
        let text = self.object.cast::<PyString>().map_err(|_| self.wrong_type("a str"))?;
        text.extract().map_err(|error: PyErr| invalid(self.keyword, error))
    }

    /// One text, or a sequence of them.
    pub(crate) fn texts(self) -> PyResult<Vec<String>> {
        if self.object.is_instance_of::<PyString>() {
            return Ok(vec![self.text()?]);
        }
        self.object.extract().map_err(|_| self.wrong_type("a str or a sequence of str"))
    }

    pub(crate) fn parsed<T, E: Display>(
        self,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> PyResult<T> {
        let keyword = self.keyword;
        parse(&self.text()?).map_err(|reason| invalid(keyword, reason))
    }

    /// One of the variants of `T`.
    pub(crate) fn choice<T: FromStr + VariantNames>(self) -> PyResult<T> {
        self.parsed(|text| text.parse().map_err(|_| one_of(T::VARIANTS)))
    }

    /// A length of time, as `parse` reads its text. A `timedelta` of whole days counts as days, which
    /// windows take from the calendar.
    pub(crate) fn length<T>(self, parse: impl FnOnce(&str) -> Result<T, String>) -> PyResult<T> {
        let text = if self.object.is_instance_of::<PyDelta>() {
            let millisecond = PyDelta::new(self.object.py(), 0, 0, 1000, false)?;
            let (millis, rest): (i128, Bound<PyAny>) =
                self.object.divmod(millisecond)?.extract()?;
            match (millis / MILLIS_PER_DAY, millis % MILLIS_PER_DAY) {
                _ if rest.is_truthy()? => {
                    return Err(invalid(self.keyword, "time is counted in whole milliseconds"));
                }
                (days, 0) if days != 0 => format!("{days}d"),
                _ => format!("{millis}ms"),
            }
        } else if self.object.is_instance_of::<PyString>()
            || self.object.is_exact_instance_of::<PyInt>()
        {
            // Only 0 needs no unit, and the parser says so of any other number.
            self.object.to_string()
        } else {
            return Err(self.wrong_type("a str such as '30m', or a timedelta"));
        };
        parse(&text).map_err(|reason| invalid(self.keyword, reason))
    }

    /// The name of a zone, or a `tzinfo` that prints as one.
    pub(crate) fn zone<T>(self, parse: fn(&str) -> Result<T, &'static str>) -> PyResult<T> {
        if self.object.is_instance_of::<PyTzInfo>() {
            return Self { object: self.object.str()?.into_any(), ..self }.parsed(parse);
        }
        self.parsed(parse)
    }

    pub(crate) fn integer<T: TryFrom<u64>>(self, range: RangeInclusive<u64>) -> PyResult<T> {
        if self.as_flag().is_some() || !self.object.hasattr("__index__")? {
            return Err(self.wrong_type("an int"));
        }
        let number = self.object.extract::<u64>().ok().filter(|it| range.contains(it));
        let (least, most) = range.into_inner();
        let refuse = || invalid(self.keyword, format_args!("it must be from {least} to {most}"));
        number.and_then(|it| it.try_into().ok()).ok_or_else(refuse)
    }

    pub(crate) fn as_flag(&self) -> Option<bool> {
        self.object.cast::<PyBool>().ok().map(|flag| flag.is_true())
    }

    pub(crate) fn flag(self) -> PyResult<bool> {
        self.as_flag().ok_or_else(|| self.wrong_type("a bool"))
    }

    pub(crate) fn path(self) -> PyResult<PathBuf> {
        self.object.extract().map_err(|_| self.wrong_type("a path"))
    }
}

/// The reason to refuse a text that is none of these `choices`.
pub(crate) fn one_of(choices: &[&str]) -> String {
    format!("it must be one of '{}'", choices.join("', '"))
}
