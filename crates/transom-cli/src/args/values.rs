//! Parsers for the values of flags.

use std::num::NonZeroU64;
use std::str::FromStr;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::VariantNames;
use transom_query::Length;

/// A length, which may be negative. Zero needs no unit.
pub(crate) fn length(text: &str) -> Result<Length, String> {
    if text == "0" { Ok(Length::Millis(0)) } else { text.parse().map_err(|it| format!("{it}")) }
}

pub(crate) fn millis(text: &str) -> Result<i64, String> {
    Some(length(text)?.millis().map_err(|error| error.to_string())?)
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
