//! Calls of aggregates. Each becomes a [`Call`] with at most one argument, which is null for the
//! rows that the aggregate passes over. So `FILTER` and `count_if` need no accumulators of their own.

use sqlparser::ast;

use super::bind::Bound;
use super::functions::check_count;
use super::{Binder, Expr, Leaf, Node, Op, Place, Problem, Type, Value};
use crate::aggregate::{Call, Function};

/// The names that a message offers.
pub(super) const AGGREGATES: [&str; 19] = [
    "count",
    "count_if",
    "sum",
    "min",
    "max",
    "avg",
    "stddev",
    "first",
    "last",
    "distinct",
    "approx_distinct",
    "quantile",
    "median",
    "p99",
    "duration",
    "list",
    "funnel",
    "time_avg",
    "increase",
];

const MAX_STEPS: usize = 63;

impl Binder<'_> {
    /// The aggregate that `name` stands for without brackets, if any.
    pub(super) fn bare_aggregate(self, name: &str) -> Option<Expr> {
        let function = Function::named(&name.to_lowercase());
        let function = function.filter(|it| matches!(it, Function::Count | Function::Duration))?;
        Some(self.of_all_rows(function))
    }

    /// The count or the duration of all rows.
    pub(crate) fn of_all_rows(self, function: Function) -> Expr {
        let ty = if function == Function::Count { Type::INTEGER } else { Type::NUMBER };
        Expr::aggregate(Call { function, argument: None }, ty)
    }

    pub(super) fn aggregate_call(
        self,
        name: &str,
        place: Place,
        arguments: &[&ast::Expr],
        filter: Option<&ast::Expr>,
    ) -> Bound {
        if self.outputs.is_none() {
            return Err(Problem::new(
                place,
                "this is an aggregate, and a value of one row is needed; having is what filters results",
            ));
        }
        let wanted = match name {
            "count" => 0..=1,
            "duration" => 0..=0,
            "quantile" => 2..=2,
            "funnel" => 1..=MAX_STEPS,
            _ => 1..=1,
        };
        check_count(name, arguments.len(), wanted).map_err(|reason| Problem::new(place, reason))?;
        let rows = Self { outputs: None, ..self };
        let (mut arguments, filter) =
            (rows.bind_all(arguments.iter().copied())?, rows.bind_all(filter)?);
        let bits = |conditions| rows.apply(Op::Bits, rows.conditions(conditions)?, Type::INTEGER);
        let (function, argument) = match (name, Function::named(name)) {
            (_, Some(function)) if arguments.is_empty() && filter.is_empty() => {
                return Ok(self.of_all_rows(function));
            }
            (_, Some(function)) if arguments.is_empty() => {
                return self.aggregate(function, bits(filter)?);
            }
            ("count_if", _) => (Function::Count, bits(arguments)?),
            ("funnel", _) => (Function::Funnel, bits(arguments)?),
            ("quantile", _) => (Function::Quantile(rank(&arguments[1])?), arguments.remove(0)),
            (_, Some(function)) => (function, arguments.remove(0)),
            (_, None) => {
                return Err(Problem::new(place, format!("{name} has a syntax of its own")));
            }
        };
        let argument = exact_if_column(argument);
        let argument = match filter.into_iter().next() {
            Some(filter) => rows.case(vec![(filter, argument)], None)?,
            None => argument,
        };
        self.aggregate(function, argument)
    }

    /// `function` of an `argument`, which is about rows.
    pub(crate) fn aggregate(self, function: Function, argument: Expr) -> Bound {
        use Function::*;

        let (argument, given) = (exact_if_column(argument.clone()), argument.ty);
        let argument = match function {
            Count if matches!(argument.ty, Type::Exact(_)) => argument,
            _ if function.takes_text() => argument.into_text(),
            Min | Max if given.is_temporal() => argument,
            Min | Max
                if argument
                    .as_plain_column()
                    .is_some_and(|it| self.catalog.is_written_time(it)) =>
            {
                self.convert(argument, Type::Time)?
            }
            Sum | Avg | Min | Max if given == Type::Boolean => {
                self.convert(argument, Type::INTEGER)?
            }
            Increase | TimeAvg => self.convert(self.number(argument)?, Type::NUMBER)?,
            _ => self.number(argument)?,
        };
        let ty = match function {
            Count | Distinct | ApproxDistinct | Funnel => Type::INTEGER,
            Avg | Stddev | Quantile(_) | TimeAvg => Type::Float,
            Duration => Type::NUMBER,
            First | Last | List => given,
            Min | Max if given == Type::Boolean => given,
            Sum | Min | Max | Increase => argument.ty,
        };
        let place = argument.place;
        Ok(Expr::aggregate(Call { function, argument: Some(argument) }, ty).at(place))
    }
}

/// A column of floats is aggregated as its shortest decimals, whether or not the aggregate is part
/// of an expression.
fn exact_if_column(argument: Expr) -> Expr {
    match (&argument.node, argument.ty) {
        (Node::Leaf(Leaf::Column(_)), Type::Float) => Expr { ty: Type::NUMBER, ..argument },
        _ => argument,
    }
}

fn rank(expr: &Expr) -> Result<f64, Problem> {
    match expr.node {
        Node::Constant(Some(Value::Exact(rank))) if (0.0..=1.0).contains(&rank.to_f64()) => {
            Ok(rank.to_f64())
        }
        _ => expr.problem("the rank must be a number from 0 to 1, as in quantile(ms, 0.95)"),
    }
}
