//! Calls of functions, and casts.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use sqlparser::ast::{self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArguments};
use transom_io::{Rounding, nearest_name, quoted};

use super::aggregates::AGGREGATES;
use super::bind::Bound;
use super::pattern::Pattern;
use super::text::TextOp;
use super::{Binder, Comparison, Expr, Node, Op, Place, Problem, Type, Value};
use crate::aggregate::Function;

const AGGREGATE_FORMS: &str = "count, count(c), count_if(condition), sum(c), min(c), max(c), avg(c), \
    stddev(c), first(c), last(c), distinct(c), approx_distinct(c), quantile(c,0.95), median(c), \
    p99(c), duration, list(c), funnel(c1,c2), time_avg(c) and increase(c), and those of text and numbers";

const MANY: usize = 1000;

/// Each scalar function, and how many arguments it takes.
const SCALARS: [(&str, RangeInclusive<usize>); 23] = [
    ("abs", 1..=1),
    ("ceil", 1..=1),
    ("ceiling", 1..=1),
    ("coalesce", 1..=MANY),
    ("ends_with", 2..=2),
    ("floor", 1..=1),
    ("greatest", 1..=MANY),
    ("least", 1..=MANY),
    ("length", 1..=1),
    ("lower", 1..=1),
    ("ltrim", 1..=2),
    ("nullif", 2..=2),
    ("regexp_extract", 2..=3),
    ("regexp_replace", 3..=4),
    ("replace", 3..=3),
    ("round", 1..=2),
    ("rtrim", 1..=2),
    ("split_part", 3..=3),
    ("starts_with", 2..=2),
    ("substr", 2..=3),
    ("substring", 2..=3),
    ("trim", 1..=2),
    ("upper", 1..=1),
];

fn names() -> impl Iterator<Item = &'static str> {
    let others = ["cast", "try_cast", "extract"];
    SCALARS.iter().map(|it| it.0).chain(AGGREGATES).chain(others)
}

pub(super) fn is_function(name: &str) -> bool {
    let name = name.to_lowercase();
    Function::named(&name).is_some() || names().any(|known| known == name)
}

pub(super) fn check_count(
    name: &str,
    count: usize,
    wanted: RangeInclusive<usize>,
) -> Result<(), String> {
    let wanted = match (*wanted.start(), *wanted.end()) {
        _ if wanted.contains(&count) => return Ok(()),
        (0, 0) => "no argument".to_owned(),
        (1, 1) => "one argument".to_owned(),
        (least, most) if least == most => format!("{least} arguments"),
        (least, most) => format!("{least} to {most} arguments"),
    };
    Err(format!("{name} takes {wanted}"))
}

impl Binder<'_> {
    pub(super) fn call(self, call: &ast::Function) -> Bound {
        let place = call.name.0[0].as_ident().map_or(Place::default(), |name| name.span.into());
        let refuse = |reason: String| Problem::new(place, reason);
        let mut name = call.name.to_string().to_lowercase();
        let (FunctionArguments::List(list), FunctionArguments::None) =
            (&call.args, &call.parameters)
        else {
            return Err(refuse("this kind of call is not supported".to_owned()));
        };
        let mut arguments = Vec::new();
        for argument in &list.args {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(tree)) => arguments.push(tree),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if name == "count" => {}
                _ => return Err(refuse(format!("{name} cannot take {argument}"))),
            }
        }
        if list.duplicate_treatment == Some(DuplicateTreatment::Distinct) {
            "distinct".clone_into(&mut name);
        }
        let scalar = SCALARS.iter().find(|(known, _)| *known == name);
        let expr = match (scalar, &call.filter) {
            (Some((_, wanted)), None) => {
                check_count(&name, arguments.len(), wanted.clone()).map_err(refuse)?;
                self.scalar(&name, self.bind_all(arguments)?)?
            }
            (Some(_), Some(_)) => return Err(refuse("only an aggregate can have a FILTER".into())),
            (None, filter) if is_function(&name) => {
                self.aggregate_call(&name, place, &arguments, filter.as_deref())?
            }
            (None, _) => {
                let names = Vec::from_iter(names());
                let advice = match nearest_name(&name, names.iter().copied()) {
                    Some(nearest) => format!("did you mean {nearest}?"),
                    None => {
                        let kind = if self.outputs.is_some() {
                            AGGREGATE_FORMS.to_owned()
                        } else {
                            Vec::from_iter(SCALARS.map(|it| it.0)).join(", ")
                        };
                        format!("the functions are {kind}")
                    }
                };
                return Err(refuse(format!("there is no function {}; {advice}", quoted(&name))));
            }
        };
        Ok(expr.at(place))
    }

    fn scalar(self, name: &str, mut arguments: Vec<Expr>) -> Bound {
        let unified = |op, arguments| {
            let (arguments, ty) = self.unify(arguments)?;
            self.apply(op, arguments, ty)
        };
        let op = match name {
            "abs" => {
                let number = self.number(arguments.remove(0))?;
                return self.apply(Op::Abs, vec![number.clone()], number.ty);
            }
            "round" => {
                let places = arguments.get(1).map_or(Ok(0), |it| integer(it, -38..=38))?;
                return self.round(arguments.remove(0), places as i16, Rounding::Nearest);
            }
            "floor" => return self.round(arguments.remove(0), 0, Rounding::Down),
            "ceil" | "ceiling" => return self.round(arguments.remove(0), 0, Rounding::Up),
            "coalesce" => return unified(Op::Coalesce, arguments),
            "least" => return unified(Op::Extreme(Ordering::Less), arguments),
            "greatest" => return unified(Op::Extreme(Ordering::Greater), arguments),
            "nullif" => {
                let (other, value) = (arguments.remove(1), arguments.remove(0));
                let is_equal = self.compare(Comparison::EQUAL, value.clone(), other)?;
                return self.case(vec![(is_equal, Expr::constant(None, Type::Null))], Some(value));
            }
            "lower" => TextOp::Lower,
            "upper" => TextOp::Upper,
            "length" => TextOp::Length,
            "trim" | "ltrim" | "rtrim" => {
                TextOp::Trim { start: name != "rtrim", end: name != "ltrim" }
            }
            "substr" | "substring" => TextOp::Substring,
            "split_part" => TextOp::SplitPart,
            "replace" => TextOp::Replace,
            "starts_with" => TextOp::StartsWith,
            "ends_with" => TextOp::EndsWith,
            "regexp_extract" => regexp_extract(&arguments.split_off(1))?,
            "regexp_replace" => regexp_replace(&arguments.split_off(1))?,
            _ => unreachable!("{name} is in the table of functions"),
        };
        self.text_op(op, arguments)
    }

    fn round(self, number: Expr, places: i16, rounding: Rounding) -> Bound {
        let number = self.number(number)?;
        let ty = match number.ty {
            Type::Exact(known) => Type::Exact(known.map(|it| it.min(places.max(0) as u8))),
            float => float,
        };
        self.apply(Op::Round(places, rounding), vec![number], ty)
    }

    pub(super) fn text_op(self, op: TextOp, arguments: Vec<Expr>) -> Bound {
        let (parameters, ty) = op.signature();
        let arguments = arguments.into_iter().zip(parameters).map(|(it, ty)| self.expect(it, *ty));
        self.apply(Op::Text(op), arguments.collect::<Result<_, _>>()?, ty)
    }

    pub(super) fn extract(self, part: &str, time: Expr) -> Bound {
        match super::DatePart::named(part.trim_matches('\'')) {
            Ok(part) => {
                self.apply(Op::Extract(part), vec![self.expect(time, Type::Time)?], part.ty())
            }
            Err(reason) => time.problem(reason),
        }
    }

    /// A cast to the type that SQL calls `name`. One that `may_fail` gives null for a misfit.
    pub(super) fn cast_to_named(
        self,
        tree: &ast::Expr,
        name: &ast::DataType,
        may_fail: bool,
    ) -> Bound {
        let (value, name) = (self.bind(tree)?, name.to_string().to_lowercase());
        let (name, sizes) = name.trim_end_matches(')').split_once('(').unwrap_or((&name, ""));
        let ty = match name {
            "tinyint" | "smallint" | "int" | "integer" | "bigint" | "hugeint" => Type::INTEGER,
            "decimal" | "numeric" if sizes.is_empty() => Type::NUMBER,
            "decimal" | "numeric" => match sizes.split(',').nth(1).unwrap_or("0").trim().parse() {
                Ok(places @ ..=Type::MAX_PLACES) => Type::Exact(Some(places)),
                _ => return value.problem("a decimal can have 0 to 38 places"),
            },
            "real" | "float" | "double" | "double precision" => Type::Float,
            "text" | "varchar" | "string" => Type::Text,
            "bool" | "boolean" => Type::Boolean,
            "timestamp" | "timestamptz" | "datetime" => Type::Time,
            "date" => Type::Date,
            _ => {
                let known = "integer, decimal, double, text, boolean, timestamp and date";
                return value.problem(format!("there is no type {name}; the types are {known}"));
            }
        };
        let is_constant = value.is_constant();
        let value = match (value.ty, ty) {
            (Type::Float, Type::INTEGER) => self.apply(Op::Cast, vec![value], ty),
            (_, Type::Exact(Some(places))) => self.number_or_boolean(value).and_then(|number| {
                self.apply(Op::Round(places.into(), Rounding::Nearest), vec![number], ty)
            }),
            // Without the outer cast, a column could be read as yet another type later.
            _ => self.convert(value, ty).map(|it| if it.is_constant() { it } else { it.cast(ty) }),
        };
        match value {
            Ok(value) if may_fail => self.apply(Op::Try, vec![value], ty),
            Err(_) if may_fail && is_constant => Ok(Expr::constant(None, ty)),
            value => value,
        }
    }

    /// `value` as an exact number. A cell may also be a boolean, as in `sum(is_paid::integer)`.
    fn number_or_boolean(self, value: Expr) -> Bound {
        let number = self.convert(value.clone(), Type::NUMBER)?;
        if value.ty != Type::Cell || self.outputs.is_some() {
            return Ok(number);
        }
        let words = ["true", "false", "True", "False", "TRUE", "FALSE"].map(Vec::from);
        let is_boolean = self.text_op(TextOp::In(words.into()), vec![value.clone()])?;
        let bit = self.convert(value, Type::Boolean)?.cast(Type::INTEGER);
        self.case(vec![(is_boolean, bit)], Some(number))
    }
}

/// `arguments` are the pattern, and perhaps a group.
fn regexp_extract(arguments: &[Expr]) -> Result<TextOp, Problem> {
    let pattern = Pattern::regex(&arguments[0], false)?;
    let group = arguments.get(1).map_or(Ok(0), |it| integer(it, 0..=pattern.groups() as i64))?;
    Ok(TextOp::RegexpExtract(pattern, group as usize))
}

/// `arguments` are the pattern, its replacement, and perhaps options.
fn regexp_replace(arguments: &[Expr]) -> Result<TextOp, Problem> {
    let options = match arguments.get(2).map(|options| (options, options.as_text_constant())) {
        None => "",
        Some((_, Some(options))) if options.chars().all(|it| "gi".contains(it)) => options,
        Some((options, _)) => return options.problem("the options are 'g', 'i' and 'gi'"),
    };
    let pattern = Pattern::regex(&arguments[0], options.contains('i'))?;
    let replacement = pattern.replacement(&arguments[1])?;
    Ok(TextOp::RegexpReplace { pattern, replacement, is_global: options.contains('g') })
}

fn integer(expr: &Expr, range: RangeInclusive<i64>) -> Result<i64, Problem> {
    if let Node::Constant(Some(Value::Exact(number))) = expr.node
        && let Some(integer) =
            number.to_i64(0).filter(|it| range.contains(it) && number == (*it).into())
    {
        return Ok(integer);
    }
    expr.problem(format!("this must be a whole number from {} to {}", range.start(), range.end()))
}
