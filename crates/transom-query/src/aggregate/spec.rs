//! The aggregates that a query can ask for, and how they are written.

use std::fmt;
use std::str::FromStr;

use crate::error::Invalid;

/// One aggregate of a query. It parses from text such as `count`, `sum(bytes)` or
/// `p95=quantile(ms,0.95)`.
#[derive(Clone, Debug, PartialEq)]
pub struct AggregateSpec {
    /// The name of the output's column.
    pub name: String,
    /// The function and its column. `None` counts rows.
    pub call: Option<(Function, String)>,
}

/// What an aggregate computes from the cells of a column. Empty cells are passed over.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Function {
    /// How many there are.
    Count,
    /// Their exact sum.
    Sum,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// Their mean.
    Avg,
    /// Their sample standard deviation.
    Stddev,
    /// The one with the earliest time.
    First,
    /// The one with the latest time.
    Last,
    /// How many different ones there are.
    Distinct,
    /// An estimate of that, in bounded memory.
    ApproxDistinct,
    /// The value at this rank, from 0 to 1.
    Quantile(f64),
}

const KNOWN: &str = "the functions are count, count(c), sum(c), min(c), max(c), avg(c), \
    stddev(c), first(c), last(c), distinct(c), approx_distinct(c) and quantile(c,0.95)";

impl fmt::Display for AggregateSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, call } = self;
        let Some((function, column)) = call else { return write!(f, "{name}=count") };
        let function = match function {
            Function::Count => "count",
            Function::Sum => "sum",
            Function::Min => "min",
            Function::Max => "max",
            Function::Avg => "avg",
            Function::Stddev => "stddev",
            Function::First => "first",
            Function::Last => "last",
            Function::Distinct => "distinct",
            Function::ApproxDistinct => "approx_distinct",
            Function::Quantile(rank) => return write!(f, "{name}=quantile({column},{rank})"),
        };
        write!(f, "{name}={function}({column})")
    }
}

impl FromStr for AggregateSpec {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::parse(text).map_err(Invalid::Syntax)
    }
}

impl AggregateSpec {
    fn parse(text: &str) -> Result<Self, String> {
        // A name may have brackets, and a column an equals sign.
        let (name, call) = match text.split_once('=') {
            Some((name, call)) if name.matches('(').count() == name.matches(')').count() => {
                (Some(name.trim()), call)
            }
            _ => (None, text),
        };
        let (function, mut column) = match call.trim().split_once('(') {
            Some((function, rest)) => {
                (function, rest.strip_suffix(')').ok_or("a closing bracket is missing")?.trim())
            }
            None => (call, ""),
        };
        let function_name = function.trim().to_lowercase();
        let mut suffix = String::new();
        let function = match function_name.as_str() {
            "count" => Function::Count,
            "sum" => Function::Sum,
            "min" => Function::Min,
            "max" => Function::Max,
            "avg" | "mean" => Function::Avg,
            "stddev" => Function::Stddev,
            "first" => Function::First,
            "last" => Function::Last,
            "distinct" => Function::Distinct,
            "approx_distinct" => Function::ApproxDistinct,
            "quantile" => {
                let usage = "it needs a column and a rank from 0 to 1, as in 'quantile(ms,0.95)'";
                let (before, rank) = column.rsplit_once(',').ok_or(usage)?;
                let rank = rank
                    .trim()
                    .parse()
                    .ok()
                    .filter(|rank| (0.0..=1.0).contains(rank))
                    .ok_or(usage)?;
                (column, suffix) = (before.trim(), format!("_{rank}"));
                Function::Quantile(rank)
            }
            _ => return Err(KNOWN.to_owned()),
        };
        let (default_name, call) = match (function, column) {
            (Function::Count, "" | "*") => (function_name, None),
            (_, "") => return Err(format!("it needs a column, as in '{function_name}(bytes)'")),
            _ => (format!("{function_name}_{column}{suffix}"), Some((function, column.to_owned()))),
        };
        match name {
            Some("") => Err("the name before = is empty".to_owned()),
            name => Ok(Self { name: name.map_or(default_name, str::to_owned), call }),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn spec(name: &str, function: Function, column: &str) -> Result<AggregateSpec, String> {
        Ok(AggregateSpec { name: name.to_owned(), call: Some((function, column.to_owned())) })
    }

    #[test]
    fn names_and_columns_are_found() {
        assert_eq!(
            AggregateSpec::parse("COUNT(*)"),
            Ok(AggregateSpec { name: "count".to_owned(), call: None })
        );
        assert_eq!(AggregateSpec::parse(" Sum( a.b ) "), spec("sum_a.b", Function::Sum, "a.b"));
        assert_eq!(AggregateSpec::parse("max(a=b)"), spec("max_a=b", Function::Max, "a=b"));
        assert_eq!(
            AggregateSpec::parse("top (kg)=max(w (kg))"),
            spec("top (kg)", Function::Max, "w (kg)")
        );
        assert_eq!(
            AggregateSpec::parse("quantile(ms, .95)"),
            spec("quantile_ms_0.95", Function::Quantile(0.95), "ms")
        );
        for text in [
            "",
            "sum",
            "sum(a",
            "=count",
            "total(a)",
            "quantile(a)",
            "quantile(a,95)",
            "quantile(a,NaN)",
        ] {
            assert!(text.parse::<AggregateSpec>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_column_can_be_named(column in "[a-zé,=()*.][a-z ,=()]{0,8}[a-z,=()]", rank in 0.0..=1.0_f64) {
            prop_assert_eq!(AggregateSpec::parse(&format!("n=last({column})")), spec("n", Function::Last, &column));
            prop_assert_eq!(AggregateSpec::parse(&format!("n=quantile({column},{rank})")), spec("n", Function::Quantile(rank), &column));
        }
    }
}
