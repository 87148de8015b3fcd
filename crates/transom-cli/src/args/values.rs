//! Parsers for the values of flags.

use std::num::NonZeroU64;
use std::str::FromStr;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::VariantNames;
use transom_query::Length;

/// A fixed length. Zero needs no unit.
pub(crate) fn signed_millis(text: &str) -> Result<i64, String> {
    let millis = if text == "0" { Ok(0) } else { text.parse().and_then(Length::millis) };
    millis.map_err(|error| error.to_string())
}

pub(crate) fn millis(text: &str) -> Result<i64, String> {
    Some(signed_millis(text)?)
        .filter(|millis| *millis >= 0)
        .ok_or_else(|| "it must not be negative".to_owned())
}

pub(crate) fn positive(text: &str) -> Result<NonZeroU64, String> {
    NonZeroU64::new(millis(text)?.unsigned_abs()).ok_or_else(|| "it must not be zero".into())
}

/// One of the variants of `T`. Its `aliases` are accepted too, and left out of the help.
pub(crate) fn choice<T>(aliases: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    let hidden = aliases.iter().map(|alias| PossibleValue::new(alias).hide(true));
    PossibleValuesParser::new(T::VARIANTS.iter().map(PossibleValue::new).chain(hidden))
        .try_map(|name| name.parse())
}
