//! The rules for types: what an operation needs of its operands, and how they are converted.

use transom_io::{ColumnType, DecimalMark, Number, quoted};

use super::bind::Bound;
use super::text::TextOp;
use super::{
    Arithmetic, Binder, Comparison, Evaluated, Expr, Leaf, Node, Op, Place, Problem, Type, Value,
};

impl Binder<'_> {
    /// The input's column `name`, with the type that it has until its use asks for another.
    pub(crate) fn column(self, name: &str) -> Expr {
        let ty = match self.catalog.type_of(name) {
            Some(ColumnType::Date) => Type::Date,
            _ if self.catalog.is_written_time(name) && !self.catalog.has_time_of_day => Type::Time,
            None | Some(ColumnType::Null) => Type::Cell,
            // The decoder gives booleans as 0 and 1, which is faster than as words.
            Some(ColumnType::Boolean) => {
                return Expr::column(name, Type::INTEGER).cast(Type::Boolean);
            }
            Some(ColumnType::Integer { .. }) => Type::INTEGER,
            Some(ColumnType::Decimal { scale, .. }) => Type::Exact(Some(scale)),
            Some(ColumnType::Float32 | ColumnType::Float64) => Type::Float,
            Some(ColumnType::Timestamp { .. }) => Type::Time,
            Some(_) => Type::Text,
        };
        Expr::column(name, ty)
    }

    /// Applies `op`, and at once if all `operands` are constants.
    pub(super) fn apply(self, op: Op, operands: Vec<Expr>, ty: Type) -> Bound {
        let place = operands.first().map_or(Place::default(), |first| first.place);
        let is_constant = operands.iter().all(Expr::is_constant);
        let expr = Expr { node: Node::Apply(op, operands), ty, place };
        if !is_constant {
            return Ok(expr);
        }
        let Evaluated { values, faults } =
            self.evaluator.evaluate(&expr, 1, &|_, _| unreachable!("a constant has no leaves"));
        match faults.first() {
            Some(fault) => expr.problem(format!("this {}", fault.reason)),
            None => Ok(Expr::constant(values.first(), ty).at(place)),
        }
    }

    /// Converts `expr` to the type `to`, as a cast does. A cell is not converted but read as that
    /// type, so that the input's own rules for numbers hold, and a misfit is a bad row.
    pub(crate) fn convert(self, mut expr: Expr, to: Type) -> Bound {
        let from = expr.ty;
        if from == to || matches!((from, to), (Type::Exact(_), Type::Exact(_))) {
            return Ok(expr);
        }
        let is_other = |ty: Type| ty.is_number() || ty == Type::Boolean;
        if (from.is_temporal() && is_other(to)) || (is_other(from) && to.is_temporal()) {
            return expr.problem(mismatch(from, to));
        }
        match (&mut expr.node, from) {
            (_, Type::Null) => expr.node = Node::Constant(None),
            (_, Type::Cell) if to == Type::Text => {}
            (Node::Leaf(Leaf::Column(_)), _)
                if from.is_textual() || to.is_textual() || to.is_number() => {}
            (Node::Leaf(Leaf::Aggregate(call)), Type::Cell) => {
                let argument = call.argument.take().map(|it| self.convert(it, to)).transpose()?;
                call.argument = argument.map(Expr::into_text);
            }
            (Node::Apply(op, operands), Type::Cell) => {
                let last = operands.len() - 1;
                let convert = |(i, operand): (usize, Expr)| match op {
                    Op::Case if i % 2 == 0 && i < last => Ok(operand),
                    _ => self.convert(operand, to),
                };
                *operands = std::mem::take(operands)
                    .into_iter()
                    .enumerate()
                    .map(convert)
                    .collect::<Result<_, _>>()?;
            }
            _ => {
                let text = expr.as_text_constant().map(quoted);
                let place = expr.place;
                return self.apply(Op::Cast, vec![expr], to).map_err(|problem| match text {
                    Some(text) => Problem::new(place, format!("{text} is not {}", to.in_words())),
                    None => problem,
                });
            }
        }
        Ok(Expr { ty: to, ..expr })
    }

    /// Converts `expr` if SQL would without a cast.
    pub(crate) fn expect(self, expr: Expr, to: Type) -> Bound {
        let is_computed_text =
            expr.ty == Type::Text && !expr.is_constant() && expr.as_plain_column().is_none();
        if (is_computed_text && !to.is_textual()) || (expr.ty == Type::Boolean && to.is_number()) {
            let name = match to {
                Type::Boolean => return expr.problem(mismatch(expr.ty, to)),
                Type::Time | Type::Date => "timestamp",
                _ => "decimal",
            };
            return expr.problem(format!("{}; add ::{name} to cast it", mismatch(expr.ty, to)));
        }
        self.convert(expr, to)
    }

    /// `expr` as an exact number, unless it is a float.
    pub(crate) fn number(self, expr: Expr) -> Bound {
        if expr.ty == Type::Float { Ok(expr) } else { self.expect(expr, Type::NUMBER) }
    }

    /// Gives `exprs` one type, which stays open if they are all cells or null.
    pub(super) fn unify(self, exprs: Vec<Expr>) -> Result<(Vec<Expr>, Type), Problem> {
        let ty = common_type(&exprs, Type::Cell);
        let exprs = exprs.into_iter().map(|expr| self.expect(expr, ty));
        Ok((exprs.collect::<Result<_, _>>()?, ty))
    }

    pub(super) fn arithmetic(self, op: Arithmetic, a: Expr, b: Expr) -> Bound {
        if op == Arithmetic::Subtract && (a.ty.is_temporal() || b.ty.is_temporal()) {
            let operands = vec![self.expect(a, Type::Time)?, self.expect(b, Type::Time)?];
            return self.apply(Op::Arithmetic(op), operands, Type::NUMBER);
        }
        let (a, b) = (self.number(a)?, self.number(b)?);
        let places = match (a.ty, b.ty) {
            (Type::Exact(a), Type::Exact(b)) if op != Arithmetic::Divide => a.zip(b),
            _ => {
                let operands = vec![self.convert(a, Type::Float)?, self.convert(b, Type::Float)?];
                return self.apply(Op::Arithmetic(op), operands, Type::Float);
            }
        };
        let places = match op {
            Arithmetic::Quotient => Some(0),
            Arithmetic::Multiply => places.and_then(|(a, b)| a.checked_add(b)),
            _ => places.map(|(a, b)| a.max(b)),
        };
        self.apply(Op::Arithmetic(op), vec![a, b], Type::Exact(places))
    }

    pub(super) fn compare(self, comparison: Comparison, a: Expr, b: Expr) -> Bound {
        let is_number = |text: &str| Number::parse(text.as_bytes(), DecimalMark::Point).is_ok();
        let meets_cell = |test: &dyn Fn(&str) -> bool| {
            [(&a, &b), (&b, &a)].iter().any(|(cell, other)| {
                cell.ty == Type::Cell && other.as_text_constant().is_some_and(test)
            })
        };
        let (op, ty) = if meets_cell(&|text| self.evaluator.is_date(text)) {
            (Op::Compare(comparison), Type::Time)
        } else if (a.ty, b.ty) == (Type::Cell, Type::Cell)
            || (comparison.is_about_order() && meets_cell(&is_number))
        {
            (Op::CompareCells(comparison), Type::Text)
        } else {
            let ty = common_type([&a, &b], Type::Text);
            // A date compares with a time of day as its midnight does.
            (Op::Compare(comparison), if ty == Type::Date { Type::Time } else { ty })
        };
        // As in DuckDB, a test for equality casts text to the other side's type.
        let convert = if comparison.is_about_order() { Self::expect } else { Self::convert };
        self.apply(op, vec![convert(self, a, ty)?, convert(self, b, ty)?], Type::Boolean)
    }

    pub(super) fn is_in(self, value: Expr, list: Vec<Expr>) -> Bound {
        let tests =
            list.into_iter().map(|item| self.compare(Comparison::EQUAL, value.clone(), item));
        let tests: Vec<Expr> = tests.collect::<Result<_, _>>()?;
        // If each test compares the same thing with a constant, one search does for all.
        let (mut subject, mut numbers, mut texts) = (None, Vec::new(), Vec::new());
        for test in &tests {
            if let Node::Apply(Op::Compare(_), operands) = &test.node
                && *subject.get_or_insert(&operands[0]) == &operands[0]
            {
                match &operands[1].node {
                    Node::Constant(Some(Value::Exact(number))) => numbers.push(*number),
                    Node::Constant(Some(Value::Text(text))) => texts.push(text.clone()),
                    _ => {}
                }
            }
        }
        numbers.sort_unstable();
        let op = match tests.len() {
            all if all == numbers.len() => Op::InNumbers(numbers),
            all if all == texts.len() => Op::Text(TextOp::In(texts.into_iter().collect())),
            _ => return self.connect(Op::Or, tests),
        };
        self.apply(op, Vec::from_iter(subject.cloned()), Type::Boolean)
    }

    /// Joins conditions by [`Op::And`] or [`Op::Or`].
    pub(super) fn connect(self, op: Op, conditions: Vec<Expr>) -> Bound {
        self.apply(op, self.conditions(conditions)?, Type::Boolean)
    }

    pub(super) fn conditions(self, exprs: Vec<Expr>) -> Result<Vec<Expr>, Problem> {
        exprs.into_iter().map(|expr| self.expect(expr, Type::Boolean)).collect()
    }

    pub(super) fn not(self, condition: Expr) -> Bound {
        self.apply(Op::Not, self.conditions(vec![condition])?, Type::Boolean)
    }

    pub(super) fn is_null(self, expr: Expr) -> Bound {
        self.apply(Op::IsNull, vec![expr], Type::Boolean)
    }

    /// `condition`, with false for null.
    pub(super) fn is_true(self, condition: Expr) -> Bound {
        let no = Expr::constant(Some(Value::Boolean(false)), Type::Boolean);
        self.apply(Op::Coalesce, self.conditions(vec![condition, no])?, Type::Boolean)
    }

    /// Whether `a` and `b` are equal or both null.
    pub(super) fn is_same(self, a: Expr, b: Expr) -> Bound {
        let nulls =
            self.connect(Op::And, vec![self.is_null(a.clone())?, self.is_null(b.clone())?])?;
        self.apply(Op::Coalesce, vec![self.compare(Comparison::EQUAL, a, b)?, nulls], Type::Boolean)
    }

    pub(super) fn case(self, branches: Vec<(Expr, Expr)>, otherwise: Option<Expr>) -> Bound {
        let (conditions, mut values): (Vec<_>, Vec<_>) = branches.into_iter().unzip();
        values.push(otherwise.unwrap_or(Expr::constant(None, Type::Null)));
        let (conditions, (values, ty)) = (self.conditions(conditions)?, self.unify(values)?);
        let mut conditions = conditions.into_iter();
        let operands =
            values.into_iter().flat_map(|value| conditions.next().into_iter().chain([value]));
        self.apply(Op::Case, operands.collect(), ty)
    }
}

fn common_type<'a>(exprs: impl IntoIterator<Item = &'a Expr>, for_cells: Type) -> Type {
    let rank = |ty: Type| match ty {
        Type::Null => 0,
        Type::Cell => 1,
        Type::Text => 2,
        Type::Boolean => 3,
        Type::Exact(_) => 4,
        Type::Float => 5,
        Type::Date => 6,
        Type::Time => 7,
    };
    let common = exprs.into_iter().fold(Type::Null, |common, expr| match (common, expr.ty) {
        (Type::Exact(a), Type::Exact(b)) => Type::Exact(a.zip(b).map(|(a, b)| a.max(b))),
        (Type::Exact(_), text) | (text, Type::Exact(_)) if text.is_textual() => Type::NUMBER,
        (a, b) => std::cmp::max_by_key(a, b, |ty| rank(*ty)),
    });
    if matches!(common, Type::Null | Type::Cell) { for_cells } else { common }
}

fn mismatch(from: Type, to: Type) -> String {
    let needed = if to == Type::Boolean { "a condition" } else { to.in_words() };
    format!("this is {}, and {needed} is needed", from.in_words())
}
