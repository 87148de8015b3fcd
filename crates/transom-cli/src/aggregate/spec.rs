//! What `--agg` asks for.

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
}

const KNOWN: &str = "the functions are count, count(c), sum(c), min(c), max(c) and avg(c)";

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
        let (function, column) = match call.trim().split_once('(') {
            Some((function, rest)) => {
                (function, rest.strip_suffix(')').ok_or("a closing bracket is missing")?.trim())
            }
            None => (call, ""),
        };
        let function_name = function.trim().to_lowercase();
        let function = match function_name.as_str() {
            "count" => Function::Count,
            "sum" => Function::Sum,
            "min" => Function::Min,
            "max" => Function::Max,
            "avg" | "mean" => Function::Avg,
            _ => return Err(KNOWN.to_owned()),
        };
        let (default_name, call) = match (function, column) {
            (Function::Count, "" | "*") => (function_name, None),
            (_, "") => return Err(format!("it needs a column, as in '{function_name}(bytes)'")),
            _ => (format!("{function_name}_{column}"), Some((function, column.to_owned()))),
        };
        match name {
            Some("") => Err("the name before = is empty".to_owned()),
            name => Ok(Self { name: name.map_or(default_name, str::to_owned), call }),
        }
    }
}
