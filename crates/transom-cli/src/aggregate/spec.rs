//! What `--agg` asks for.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spec {
    /// The name of the output's column.
    pub(crate) name: String,
    /// The function and its column. `None` counts rows.
    pub(crate) call: Option<(Function, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Function {
    Count,
    Sum,
    Min,
    Max,
    Avg,
    Stddev,
    First,
    Last,
    Distinct,
    ApproxDistinct,
    Quantile(f64),
}

const KNOWN: &str = "the functions are count, count(c), sum(c), min(c), max(c), avg(c), \
    stddev(c), first(c), last(c), distinct(c), approx_distinct(c) and quantile(c,0.95)";

impl fmt::Display for Spec {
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

impl FromStr for Spec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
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

    fn spec(name: &str, function: Function, column: &str) -> Result<Spec, String> {
        Ok(Spec { name: name.to_owned(), call: Some((function, column.to_owned())) })
    }

    #[test]
    fn names_and_columns_are_found() {
        assert_eq!("COUNT(*)".parse(), Ok(Spec { name: "count".to_owned(), call: None }));
        assert_eq!(" Sum( a.b ) ".parse(), spec("sum_a.b", Function::Sum, "a.b"));
        assert_eq!("max(a=b)".parse(), spec("max_a=b", Function::Max, "a=b"));
        assert_eq!("top (kg)=max(w (kg))".parse(), spec("top (kg)", Function::Max, "w (kg)"));
        assert_eq!(
            "quantile(ms, .95)".parse(),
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
            assert!(text.parse::<Spec>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_column_can_be_named(column in "[a-zé,=()*.][a-z ,=()]{0,8}[a-z,=()]", rank in 0.0..=1.0_f64) {
            prop_assert_eq!(format!("n=last({column})").parse(), spec("n", Function::Last, &column));
            prop_assert_eq!(format!("n=quantile({column},{rank})").parse(), spec("n", Function::Quantile(rank), &column));
        }
    }
}
