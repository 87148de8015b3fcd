//! SQL expressions. [`parse`] makes a syntax tree of text, a [`Binder`] resolves its names and
//! types into an [`Expr`], and an [`Evaluator`] computes that for a batch, a column at a time.

mod aggregates;
mod bind;
mod cast;
mod evaluate;
mod extract;
mod functions;
mod mistake;
mod numeric;
mod parse;
mod pattern;
mod text;
mod typing;
mod values;

use std::cmp::Ordering;

use transom_io::{ColumnType, Number, Rounding};

pub(crate) use self::bind::{Binder, Named};
pub(crate) use self::cast::{MILLIS, time_of};
pub(crate) use self::evaluate::{Evaluated, Evaluator};
use self::extract::DatePart;
pub use self::mistake::Mistake;
pub(crate) use self::mistake::{Place, Problem};
pub(crate) use self::parse::parse;
use self::text::TextOp;
pub(crate) use self::values::{Strings, Values};
use crate::aggregate::Call;

/// The type of an expression. A value of any type can be null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    /// That of a bare `NULL`.
    Null,
    /// A cell of a text file. It becomes whatever the expression around it needs.
    Cell,
    Boolean,
    /// A decimal, with the most places that it can have, if that is known.
    Exact(Option<u8>),
    Float,
    Text,
    /// An instant, held as exact seconds since 1970.
    Time,
    /// A day, held as the instant at which it starts in the job's zone.
    Date,
}

impl Type {
    pub(crate) const NUMBER: Self = Self::Exact(None);
    pub(crate) const INTEGER: Self = Self::Exact(Some(0));
    const MAX_PLACES: u8 = 38;

    pub(crate) fn is_number(self) -> bool {
        matches!(self, Self::Exact(_) | Self::Float)
    }

    pub(crate) fn is_temporal(self) -> bool {
        matches!(self, Self::Time | Self::Date)
    }

    pub(crate) fn is_textual(self) -> bool {
        matches!(self, Self::Cell | Self::Text)
    }

    /// The type of an output column with such values.
    pub(crate) fn column_type(self) -> ColumnType {
        match self {
            Self::Null | Self::Cell | Self::Text => ColumnType::Text,
            Self::Boolean => ColumnType::Boolean,
            Self::INTEGER => ColumnType::INT64,
            Self::Exact(Some(scale @ ..=Self::MAX_PLACES)) => {
                ColumnType::Decimal { precision: Self::MAX_PLACES, scale }
            }
            Self::Exact(_) | Self::Float => ColumnType::Float64,
            Self::Time => ColumnType::INSTANT,
            Self::Date => ColumnType::Date,
        }
    }

    fn in_words(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Cell | Self::Text => "text",
            Self::Boolean => "true or false",
            Self::Exact(_) | Self::Float => "a number",
            Self::Time => "a time",
            Self::Date => "a date",
        }
    }
}

/// An expression whose names and types have been checked.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Expr {
    pub(crate) node: Node,
    pub(crate) ty: Type,
    pub(crate) place: Place,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Node {
    Leaf(Leaf),
    /// `None` is null.
    Constant(Option<Value>),
    /// The operands already have the types that the operation needs.
    Apply(Op, Vec<Expr>),
}

/// What an expression reads. One about rows has only columns, and one about results only the others.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Leaf {
    /// A column of the input.
    Column(String),
    /// One of the query's keys.
    Key(usize),
    WindowStart,
    WindowEnd,
    /// An aggregate, until it has been given a place among the cells of a firing.
    Aggregate(Box<Call>),
    /// The aggregate in this cell of a firing.
    Fired(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Boolean(bool),
    Exact(Number),
    Float(f64),
    Text(Vec<u8>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Op {
    Arithmetic(Arithmetic),
    Abs,
    /// To so many decimal places.
    Round(i16, Rounding),
    Compare(Comparison),
    /// Compares two texts as numbers if both are numbers.
    CompareCells(Comparison),
    /// Whether a number is among these, which are sorted.
    InNumbers(Vec<Number>),
    And,
    Or,
    Not,
    IsNull,
    /// The operands are each condition and its value, and last the value if none holds.
    Case,
    Coalesce,
    /// The operand that is less, or greater, than all others.
    Extreme(Ordering),
    /// To the type of the expression.
    Cast,
    /// Null where the operand fails.
    Try,
    Text(TextOp),
    Extract(DatePart),
    /// An integer with a bit for each operand that is true, or null if none is.
    Bits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// Division that rounds towards zero.
    Quotient,
    Remainder,
}

/// Whether a comparison holds if its left side is less than, equal to or greater than its right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Comparison([bool; 3]);

impl Comparison {
    const LESS: Self = Self([true, false, false]);
    const AT_MOST: Self = Self([true, true, false]);
    const EQUAL: Self = Self([false, true, false]);
    const UNEQUAL: Self = Self([true, false, true]);
    const AT_LEAST: Self = Self([false, true, true]);
    const GREATER: Self = Self([false, false, true]);

    #[inline]
    fn holds(self, ordering: Ordering) -> bool {
        self.0[(ordering as i8 + 1) as usize]
    }

    fn is_about_order(self) -> bool {
        self.0[0] != self.0[2]
    }
}

impl Expr {
    pub(crate) fn leaf(leaf: Leaf, ty: Type) -> Self {
        Self { node: Node::Leaf(leaf), ty, place: Place::default() }
    }

    pub(crate) fn column(name: &str, ty: Type) -> Self {
        Self::leaf(Leaf::Column(name.to_owned()), ty)
    }

    pub(crate) fn aggregate(call: Call, ty: Type) -> Self {
        Self::leaf(Leaf::Aggregate(Box::new(call)), ty)
    }

    /// This expression cast to the type `to`, even if it could be read as that.
    fn cast(self, to: Type) -> Self {
        Self { place: self.place, node: Node::Apply(Op::Cast, vec![self]), ty: to }
    }

    /// The text of its values, as a cast writes them.
    pub(crate) fn into_text(self) -> Self {
        if self.ty.is_textual() { self } else { self.cast(Type::Text) }
    }

    fn constant(value: Option<Value>, ty: Type) -> Self {
        Self { node: Node::Constant(value), ty, place: Place::default() }
    }

    fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }

    /// The name of the input's column, if this is one as the decoder gives it: as exact numbers or
    /// as text.
    pub(crate) fn as_plain_column(&self) -> Option<&str> {
        match (&self.node, self.ty) {
            (Node::Leaf(Leaf::Column(name)), Type::Exact(_) | Type::Cell | Type::Text) => {
                Some(name)
            }
            _ => None,
        }
    }

    fn as_text_constant(&self) -> Option<&str> {
        let Node::Constant(Some(Value::Text(text))) = &self.node else { return None };
        str::from_utf8(text).ok()
    }

    pub(crate) fn is_constant(&self) -> bool {
        matches!(self.node, Node::Constant(_))
    }

    /// Calls `visit` with each leaf and its type. It does not look inside aggregates.
    pub(crate) fn visit_leaves(&mut self, visit: &mut impl FnMut(&mut Leaf, Type)) {
        match &mut self.node {
            Node::Leaf(leaf) => visit(leaf, self.ty),
            Node::Constant(_) => {}
            Node::Apply(_, operands) => operands.iter_mut().for_each(|it| it.visit_leaves(visit)),
        }
    }

    /// Its number of nodes, and its depth.
    fn extent(&self) -> (usize, usize) {
        let operands = match &self.node {
            Node::Apply(_, operands) => operands,
            Node::Leaf(Leaf::Aggregate(call)) => call.argument.as_slice(),
            _ => &[],
        };
        let extents = operands.iter().map(Self::extent);
        extents.fold((1, 1), |(nodes, depth), it| (nodes + it.0, depth.max(it.1 + 1)))
    }

    fn problem<T>(&self, reason: impl Into<String>) -> Result<T, Problem> {
        Err(Problem::new(self.place, reason))
    }
}
