//! The aggregates that a query can ask for, and their short form, such as `p95=quantile(ms,0.95)`.

use std::fmt;

use crate::expression::Expr;

/// What an aggregate computes from the values of its argument. It passes over nulls.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Function {
    Count,
    Sum,
    Min,
    Max,
    #[strum(to_string = "avg", serialize = "mean")]
    Avg,
    Stddev,
    First,
    Last,
    Distinct,
    ApproxDistinct,
    /// With a rank from 0 to 1.
    Quantile(f64),
    Duration,
    List,
    /// Its argument has a bit for each step that the row meets.
    Funnel,
    TimeAvg,
    Increase,
}

impl Function {
    /// The function with this `name` in lower case. `p90` is the quantile 0.9, and `p999` is 0.999.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let is_digits =
            |text: &&str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
        match (name, name.strip_prefix('p').filter(is_digits)) {
            ("median", _) => Some(Self::Quantile(0.5)),
            (_, Some("100")) => Some(Self::Quantile(1.0)),
            (_, Some(percent)) => format!("0.{percent:0>2}").parse().ok().map(Self::Quantile),
            _ => name.parse().ok(),
        }
    }

    pub(crate) fn is_extreme(self) -> bool {
        matches!(self, Self::Min | Self::Max)
    }

    /// Whether its result is the text of some of its values.
    pub(crate) fn gives_text(self) -> bool {
        matches!(self, Self::First | Self::Last | Self::List)
    }

    /// Whether it reads a plain column as text, as opposed to numbers.
    pub(crate) fn takes_text(self) -> bool {
        self.gives_text() || matches!(self, Self::Count | Self::Distinct | Self::ApproxDistinct)
    }
}

/// An aggregate of a query.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Call {
    pub(crate) function: Function,
    /// An expression about rows. Without one, the function takes every row.
    pub(crate) argument: Option<Expr>,
}

impl Call {
    pub(crate) const ROWS: Self = Self { function: Function::Count, argument: None };
}

/// An aggregate written as `[NAME=]FUNCTION[(COLUMN)]`. Whatever stands in the brackets is taken for
/// the column, so only the input can tell whether `sum(a-b)` really is of this form.
#[derive(Debug, PartialEq)]
pub(crate) struct ShortForm<'a> {
    name: Option<&'a str>,
    /// The function's name as it was written, in lower case.
    spelling: String,
    pub(crate) function: Function,
    pub(crate) column: Option<&'a str>,
}

impl<'a> ShortForm<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        // A name may have brackets, and a column an equals sign.
        let (name, call) = match text.split_once('=') {
            Some((name, call)) if name.matches('(').count() == name.matches(')').count() => {
                (Some(name.trim()), call)
            }
            _ => (None, text),
        };
        let (spelling, mut column) = match call.trim().split_once('(') {
            Some((function, rest)) => (function, rest.strip_suffix(')')?.trim()),
            None => (call, ""),
        };
        let spelling = spelling.trim().to_lowercase();
        let mut function = Function::named(&spelling).filter(|it| *it != Function::Funnel)?;
        if spelling == "quantile" {
            let (before, rank) = column.rsplit_once(',')?;
            let rank = rank.trim().parse().ok().filter(|rank| (0.0..=1.0).contains(rank))?;
            (column, function) = (before.trim(), Function::Quantile(rank));
        }
        let column = match (function, column) {
            (Function::Count, "" | "*") | (Function::Duration, "") => None,
            (_, "") | (Function::Duration, _) => return None,
            _ => Some(column),
        };
        (name != Some("")).then_some(Self { name, spelling, function, column })
    }

    /// The name of the output's column, by default such as `sum_bytes`.
    pub(crate) fn name(&self) -> String {
        match (self.name, self.column, self.function) {
            (Some(name), ..) => name.to_owned(),
            (_, None, _) => self.spelling.clone(),
            (_, Some(column), Function::Quantile(rank)) if self.spelling == "quantile" => {
                format!("quantile_{column}_{rank}")
            }
            (_, Some(column), _) => format!("{}_{column}", self.spelling),
        }
    }
}

/// Checkpoints hold this text, so that a job is the same however its aggregates are spelled.
impl fmt::Display for ShortForm<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name(), <&str>::from(self.function))?;
        match (self.column, self.function) {
            (None, _) => Ok(()),
            (Some(column), Function::Quantile(rank)) => write!(f, "({column},{rank})"),
            (Some(column), _) => write!(f, "({column})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parts(text: &str) -> Option<(String, Function, Option<&str>)> {
        ShortForm::parse(text).map(|it| (it.name(), it.function, it.column))
    }

    #[test]
    fn names_and_columns_are_found() {
        for (text, name, function, column) in [
            ("COUNT(*)", "count", Function::Count, None),
            (" Sum( a.b ) ", "sum_a.b", Function::Sum, Some("a.b")),
            ("max(a=b)", "max_a=b", Function::Max, Some("a=b")),
            ("top (kg)=max(w (kg))", "top (kg)", Function::Max, Some("w (kg)")),
            ("quantile(ms, .95)", "quantile_ms_0.95", Function::Quantile(0.95), Some("ms")),
            ("p5(ms)", "p5_ms", Function::Quantile(0.05), Some("ms")),
            ("p999(ms)", "p999_ms", Function::Quantile(0.999), Some("ms")),
            ("p100(ms)", "p100_ms", Function::Quantile(1.0), Some("ms")),
            ("duration", "duration", Function::Duration, None),
        ] {
            assert_eq!(parts(text), Some((name.to_owned(), function, column)), "{text}");
        }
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
            assert_eq!(parts(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_column_can_be_named(column in "[a-zé,=()*.][a-z ,=()]{0,8}[a-z,=()]", rank in 0.0..=1.0_f64) {
            let (last, quantile) = (format!("n=last({column})"), format!("n=quantile({column},{rank})"));
            prop_assert_eq!(parts(&last), Some(("n".into(), Function::Last, Some(&*column))));
            prop_assert_eq!(parts(&quantile), Some(("n".into(), Function::Quantile(rank), Some(&*column))));
        }
    }
}
