//! Parsers for the values of flags.

use std::str::FromStr;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::VariantNames;
pub(crate) use transom_query::values::{length, memory, millis, positive};

/// One of the variants of `T`. Its `aliases` are accepted too, and left out of the help.
pub(crate) fn choice<T>(aliases: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    let hidden = aliases.iter().map(|alias| PossibleValue::new(alias).hide(true));
    PossibleValuesParser::new(T::VARIANTS.iter().map(PossibleValue::new).chain(hidden))
        .try_map(|name| name.parse())
}
