//! From a syntax tree to an [`Expr`]: what the names mean, and which operation each piece of
//! syntax stands for.

use sqlparser::ast::{self, BinaryOperator, CastKind, InTarget, Spanned, UnaryOperator};
use transom_io::{DecimalMark, Number, quoted, same_name};

use super::pattern::Pattern;
use super::text::TextOp;
use super::{Arithmetic, Comparison, Evaluator, Expr, Op, Place, Problem, Type, Value, parse};
use crate::catalog::Catalog;

const MAX_DEPTH: usize = 100;
const MAX_NODES: usize = 10_000;

pub(super) type Bound = Result<Expr, Problem>;

/// A column of the output, and what its name means in a later expression about results.
pub(crate) type Named = (String, Result<Expr, Problem>);

#[derive(Clone, Copy)]
pub(crate) struct Binder<'a> {
    pub(super) catalog: &'a Catalog,
    /// It folds constants.
    pub(super) evaluator: &'a Evaluator,
    /// The names that an expression about results can use. One about rows has `None`.
    pub(super) outputs: Option<&'a [Named]>,
    pub(super) depth: usize,
}

impl<'a> Binder<'a> {
    /// A binder of expressions about the rows of the input.
    pub(crate) fn of_rows(catalog: &'a Catalog, evaluator: &'a Evaluator) -> Self {
        Self { catalog, evaluator, outputs: None, depth: 0 }
    }

    /// A binder of expressions about results, which may use aggregates and these `outputs`.
    pub(crate) fn of_results(self, outputs: &'a [Named]) -> Self {
        Self { outputs: Some(outputs), ..self }
    }

    pub(crate) fn bind_text(self, text: &str) -> Bound {
        let outputs = self.outputs.into_iter().flatten().map(|(name, _)| name);
        let names = Vec::from_iter(self.catalog.columns.iter().chain(outputs).cloned());
        self.bind(&parse(text, &names)?)
    }

    pub(super) fn bind(self, tree: &ast::Expr) -> Bound {
        let too_large = || {
            let limits = format!("{MAX_NODES} operations, and {MAX_DEPTH} in a chain");
            Err(Problem::new(Place::default(), format!("an expression may have {limits}")))
        };
        if self.depth > MAX_DEPTH {
            return too_large();
        }
        let expr = Self { depth: self.depth + 1, ..self }.bind_node(tree)?;
        // A name of an output stands for a whole expression, so the result can outgrow the tree.
        let (nodes, depth) = expr.extent();
        if nodes > MAX_NODES || depth > 2 * MAX_DEPTH { too_large() } else { Ok(expr) }
    }

    fn bind_node(self, tree: &ast::Expr) -> Bound {
        use ast::Expr as Tree;

        match tree {
            Tree::Identifier(name) => self.name(std::slice::from_ref(name)),
            Tree::CompoundIdentifier(parts) => self.name(parts),
            Tree::Value(value) => literal(value),
            Tree::Nested(inner) => self.bind(inner),
            Tree::Function(call) => self.call(call),
            Tree::UnaryOp { op, expr } => self.unary(op, expr),
            Tree::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
                self.logical(op, tree)
            }
            Tree::BinaryOp { left, op, right } => self.binary(left, op, right),
            Tree::Case { operand, conditions, else_result, .. } => {
                self.case_of(operand.as_deref(), conditions, else_result.as_deref())
            }
            Tree::Cast { kind, expr, data_type, format: None } => {
                self.cast_to_named(expr, data_type, *kind == CastKind::TryCast)
            }
            Tree::TypedString(ast::TypedString { data_type, value, .. }) => {
                self.cast_to_named(&Tree::Value(value.clone()), data_type, false)
            }
            Tree::Extract { field, expr, .. } => self.extract(&field.to_string(), self.bind(expr)?),
            _ => self.predicate(tree),
        }
    }

    fn predicate(self, tree: &ast::Expr) -> Bound {
        use ast::Expr as Tree;

        let (test, is_negated) = match tree {
            Tree::IsNull(it) | Tree::IsNotNull(it) => {
                (self.is_null(self.bind(it)?), matches!(tree, Tree::IsNotNull(_)))
            }
            Tree::IsTrue(it) | Tree::IsNotTrue(it) => {
                (self.is_true(self.bind(it)?), matches!(tree, Tree::IsNotTrue(_)))
            }
            Tree::IsFalse(it) | Tree::IsNotFalse(it) => {
                (self.is_true(self.not(self.bind(it)?)?), matches!(tree, Tree::IsNotFalse(_)))
            }
            Tree::IsNotDistinctFrom(a, b) | Tree::IsDistinctFrom(a, b) => (
                self.is_same(self.bind(a)?, self.bind(b)?),
                matches!(tree, Tree::IsDistinctFrom(..)),
            ),
            Tree::In { expr, target: InTarget::List(list), negated, .. } => {
                (self.is_in(self.bind(expr)?, self.bind_all(list)?), *negated)
            }
            Tree::Between { expr, negated, low, high } => (self.between(expr, low, high), *negated),
            Tree::Like { negated, any: false, expr, pattern, escape_char }
            | Tree::ILike { negated, any: false, expr, pattern, escape_char } => {
                let ignores_case = matches!(tree, Tree::ILike { .. });
                (self.like(expr, pattern, escape_char.as_deref(), ignores_case), *negated)
            }
            _ => return Err(Problem::new(tree.span(), "this kind of expression is not supported")),
        };
        if is_negated { self.not(test?) } else { test }
    }

    pub(super) fn bind_all<'t>(
        self,
        trees: impl IntoIterator<Item = &'t ast::Expr>,
    ) -> Result<Vec<Expr>, Problem> {
        trees.into_iter().map(|tree| self.bind(tree)).collect()
    }

    fn name(self, parts: &[ast::Ident]) -> Bound {
        let name = Vec::from_iter(parts.iter().map(|part| part.value.as_str())).join(".");
        let place = Place::from(parts[0].span);
        let found = match self.outputs {
            None if self.catalog.lacks(&name) => Err(unknown(&name, parts, &self.catalog.columns)),
            None => Ok(self.column(&name)),
            Some(outputs) => self.output(&name, parts, outputs),
        };
        found.map(|expr| expr.at(place)).map_err(|reason| Problem::new(place, reason))
    }

    fn output(self, name: &str, parts: &[ast::Ident], outputs: &[Named]) -> Result<Expr, String> {
        let exact = outputs.iter().find(|(known, _)| known == name);
        let meaning = match exact.or_else(|| outputs.iter().find(|it| same_name(&it.0, name))) {
            Some((_, meaning)) => meaning.clone(),
            None if let Some(aggregate) = self.bare_aggregate(name) => Ok(aggregate),
            None if self.catalog.has(name) => {
                let name = quoted(name);
                return Err(format!("{name} is no key, so it must be inside an aggregate"));
            }
            None => {
                let names = Vec::from_iter(outputs.iter().map(|(name, _)| name.clone()));
                return Err(unknown(name, parts, &names));
            }
        };
        meaning.map_err(|problem| problem.reason)
    }

    fn unary(self, op: &UnaryOperator, operand: &ast::Expr) -> Bound {
        let operand = self.bind(operand)?;
        match op {
            UnaryOperator::Not => self.not(operand),
            UnaryOperator::Plus => self.number(operand),
            UnaryOperator::Minus => {
                let zero = Expr::constant(Some(Value::Exact(0.into())), Type::INTEGER);
                self.arithmetic(Arithmetic::Subtract, zero.at(operand.place), operand)
            }
            _ => operand.problem(format!("the operator {op} is not supported")),
        }
    }

    /// Binds a whole chain of one operator at once, so that a long chain is not a deep one.
    fn logical(self, operator: &BinaryOperator, mut tree: &ast::Expr) -> Bound {
        let mut operands = Vec::new();
        while let ast::Expr::BinaryOp { left, op, right } = tree
            && op == operator
        {
            operands.push(&**right);
            tree = left;
        }
        let op = if *operator == BinaryOperator::And { Op::And } else { Op::Or };
        self.connect(op, self.bind_all([tree].into_iter().chain(operands.into_iter().rev()))?)
    }

    fn binary(self, left: &ast::Expr, op: &BinaryOperator, right: &ast::Expr) -> Bound {
        use BinaryOperator::*;

        let (a, b) = (self.bind(left)?, self.bind(right)?);
        let compares = |op: &BinaryOperator| matches!(op, Lt | LtEq | Eq | NotEq | GtEq | Gt);
        if compares(op) && matches!(left, ast::Expr::BinaryOp { op, .. } if compares(op)) {
            return b.problem("comparisons cannot be chained; join them with AND or OR");
        }
        match op {
            Plus => self.arithmetic(Arithmetic::Add, a, b),
            Minus => self.arithmetic(Arithmetic::Subtract, a, b),
            Multiply => self.arithmetic(Arithmetic::Multiply, a, b),
            Divide => self.arithmetic(Arithmetic::Divide, a, b),
            DuckIntegerDivide => self.arithmetic(Arithmetic::Quotient, a, b),
            Modulo => self.arithmetic(Arithmetic::Remainder, a, b),
            Lt => self.compare(Comparison::LESS, a, b),
            LtEq => self.compare(Comparison::AT_MOST, a, b),
            Eq => self.compare(Comparison::EQUAL, a, b),
            NotEq => self.compare(Comparison::UNEQUAL, a, b),
            GtEq => self.compare(Comparison::AT_LEAST, a, b),
            Gt => self.compare(Comparison::GREATER, a, b),
            StringConcat => self.text_op(TextOp::Concat, vec![a, b]),
            PGRegexMatch | PGRegexIMatch | PGRegexNotMatch | PGRegexNotIMatch => {
                let pattern = Pattern::regex(&b, matches!(op, PGRegexIMatch | PGRegexNotIMatch))?;
                let test = self.text_op(TextOp::Matches(pattern), vec![a])?;
                if matches!(op, PGRegexMatch | PGRegexIMatch) { Ok(test) } else { self.not(test) }
            }
            _ => b.problem(format!("the operator {op} is not supported")),
        }
    }

    fn between(self, value: &ast::Expr, low: &ast::Expr, high: &ast::Expr) -> Bound {
        let value = self.bind(value)?;
        let low = self.compare(Comparison::AT_LEAST, value.clone(), self.bind(low)?)?;
        let high = self.compare(Comparison::AT_MOST, value, self.bind(high)?)?;
        self.connect(Op::And, vec![low, high])
    }

    fn like(
        self,
        text: &ast::Expr,
        pattern: &ast::Expr,
        escape: Option<&ast::Expr>,
        ignores_case: bool,
    ) -> Bound {
        let (text, escape) = (self.bind(text)?, self.bind_all(escape)?);
        let pattern = self.bind(pattern)?;
        // Comparing one end of a text is several times faster than a regular expression.
        let is_plain =
            |part: &&str| escape.is_empty() && !ignores_case && !part.contains(['%', '_']);
        let end = |strip: fn(&str) -> Option<&str>| {
            let part = pattern.as_text_constant().and_then(strip).filter(is_plain)?;
            Some(Expr::constant(Some(Value::Text(part.into())), Type::Text))
        };
        if let Some(start) = end(|it| it.strip_suffix('%')) {
            return self.text_op(TextOp::StartsWith, vec![text, start]);
        } else if let Some(end) = end(|it| it.strip_prefix('%')) {
            return self.text_op(TextOp::EndsWith, vec![text, end]);
        }
        let pattern = Pattern::like(&pattern, escape.first(), ignores_case)?;
        self.text_op(TextOp::Matches(pattern), vec![text])
    }

    fn case_of(
        self,
        subject: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Bound {
        let subject = self.bind_all(subject)?.pop();
        let branch = |ast::CaseWhen { condition, result }: &ast::CaseWhen| {
            let mut condition = self.bind(condition)?;
            if let Some(subject) = &subject {
                condition = self.compare(Comparison::EQUAL, subject.clone(), condition)?;
            }
            Ok((condition, self.bind(result)?))
        };
        let branches = branches.iter().map(branch).collect::<Result<_, Problem>>()?;
        self.case(branches, self.bind_all(otherwise)?.pop())
    }
}

fn literal(ast::ValueWithSpan { value, span }: &ast::ValueWithSpan) -> Bound {
    let (value, ty) = match value {
        ast::Value::Null => (None, Type::Null),
        ast::Value::Boolean(it) => (Some(Value::Boolean(*it)), Type::Boolean),
        ast::Value::SingleQuotedString(text) => {
            (Some(Value::Text(text.clone().into())), Type::Text)
        }
        ast::Value::Number(digits, false) => {
            let number = Number::parse(digits.as_bytes(), DecimalMark::Point);
            let number = number.map_err(|why| Problem::new(*span, format!("{digits} {why}")))?;
            let places = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
            let places = u8::try_from(places).ok().filter(|_| !digits.contains(['e', 'E']));
            (Some(Value::Exact(number)), Type::Exact(places))
        }
        _ => return Err(Problem::new(*span, "this kind of constant is not supported")),
    };
    Ok(Expr::constant(value, ty).at((*span).into()))
}

fn unknown(name: &str, parts: &[ast::Ident], known: &[String]) -> String {
    let advice = match transom_io::nearest_name(name, known.iter().map(String::as_str)) {
        Some(nearest) => format!("did you mean {}?", quoted(nearest)),
        None if parts[0].quote_style.is_some() => "text goes in single quotes".to_owned(),
        None => format!("the columns are {}", transom_io::list(known)),
    };
    format!("there is no column {}; {advice}", quoted(name))
}
