//! Evaluates an expression for all rows of a batch at once.
//!
//! Every operand is computed for every row, so a failure cannot stop the work. It travels with the
//! values as a *fault* of its row, and an operation drops the faults of an operand that it did not
//! need. So `kind = 'sale' AND price > 5` fails only on a sale whose price is no number.

use jiff::tz::TimeZone;
use transom_io::{BadRow, Numbers, TimeRules};

use super::{Comparison, Expr, Leaf, Node, Op, Type, Values, numeric, text};

/// The values of an expression, and the rows on which it failed. Their values are null.
pub(crate) struct Evaluated<'a> {
    pub(crate) values: Values<'a>,
    pub(crate) faults: Vec<BadRow>,
}

impl<'a> From<Values<'a>> for Evaluated<'a> {
    fn from(values: Values<'a>) -> Self {
        Self { values, faults: Vec::new() }
    }
}

/// Gives the values of a leaf: in its type, or else as text or exact numbers that are then cast.
type Leaves<'f, 'a> = &'f dyn Fn(&Leaf, Type) -> Evaluated<'a>;

/// What expressions need besides their leaves: how to read and write times.
#[derive(Clone, Debug)]
pub(crate) struct Evaluator {
    pub(super) zone: TimeZone,
    /// The rules by which text is cast to a time. The first that fit are used.
    pub(super) time_rules: Vec<TimeRules>,
}

impl Evaluator {
    pub(crate) fn new(zone: TimeZone) -> Self {
        Self { time_rules: vec![TimeRules::new(zone.clone(), None, None)], zone }
    }

    /// An evaluator that first tries the rules of an input's time column.
    pub(crate) fn with_rules(&self, rules: &TimeRules) -> Self {
        let time_rules = [rules].into_iter().chain(&self.time_rules).cloned().collect();
        Self { zone: self.zone.clone(), time_rules }
    }

    pub(crate) fn evaluate<'a>(
        &self,
        expr: &Expr,
        rows: usize,
        leaves: Leaves<'_, 'a>,
    ) -> Evaluated<'a> {
        match &expr.node {
            Node::Constant(value) => Values::repeat(value.as_ref(), expr.ty, rows).into(),
            Node::Leaf(leaf) => self.leaf(leaf, expr.ty, leaves(leaf, expr.ty)),
            Node::Apply(op, operands) => {
                let evaluated = operands.iter().map(|it| self.evaluate(it, rows, leaves)).collect();
                let mut result = self.apply(op, (operands[0].ty, expr.ty), evaluated, rows);
                if !result.faults.is_empty() {
                    let mut choices = vec![0; rows];
                    result.faults.iter().for_each(|fault| choices[fault.row] = 1);
                    result.values = Values::pick(&[&result.values], &choices);
                }
                result
            }
        }
    }

    fn leaf<'a>(&self, leaf: &Leaf, ty: Type, mut given: Evaluated<'a>) -> Evaluated<'a> {
        let from = match given.values {
            Values::Text(_) => Type::Text,
            Values::Exact(_) if !ty.is_temporal() => Type::NUMBER,
            _ => ty,
        };
        let column = if let Leaf::Column(name) = leaf { Some(name.as_str()) } else { None };
        given.values = self.cast(given.values, (from, ty), column, &mut given.faults);
        given
    }

    /// `types` are those of the first operand and of the result.
    fn apply<'a>(
        &self,
        op: &Op,
        types: (Type, Type),
        mut operands: Vec<Evaluated<'a>>,
        rows: usize,
    ) -> Evaluated<'a> {
        match op {
            Op::And | Op::Or => return connect(operands, *op == Op::Or),
            Op::Case => return case(operands, rows),
            Op::Coalesce => return coalesce(operands, rows),
            Op::Try => return operands.remove(0).values.into(),
            _ => {}
        }
        let mut faults = Vec::from_iter(operands.iter_mut().flat_map(|it| it.faults.drain(..)));
        let mut operands = Vec::from_iter(operands.into_iter().map(|it| it.values));
        let first = &operands[0];
        let values = match *op {
            Op::Arithmetic(op) => numeric::arithmetic(op, first, &operands[1], &mut faults),
            Op::Abs => numeric::abs(first),
            Op::Round(places, rounding) => numeric::round(first, places, rounding),
            Op::InNumbers(ref sorted) => {
                let numbers = first.numbers().iter();
                Values::Boolean(
                    numbers.map(|it| Some(sorted.binary_search(&it?).is_ok())).collect(),
                )
            }
            Op::Compare(comparison) => Values::Boolean(first.compare(comparison, &operands[1])),
            Op::CompareCells(comparison) => {
                Values::Boolean(numeric::compare_cells(comparison, first, &operands[1]))
            }
            Op::Not => {
                Values::Boolean(first.booleans().iter().map(|it| it.map(|it| !it)).collect())
            }
            Op::IsNull => Values::Boolean(first.nulls().into_iter().map(Some).collect()),
            Op::Extreme(wanted) => {
                let comparison =
                    if wanted.is_lt() { Comparison::LESS } else { Comparison::GREATER };
                let better = |best: Values<'a>, next: Values<'a>| {
                    let verdicts = match types.0 {
                        Type::Cell => numeric::compare_cells(comparison, &next, &best),
                        _ => next.compare(comparison, &best),
                    };
                    let verdicts = verdicts.into_iter().zip(best.nulls());
                    let choices =
                        verdicts.map(|(is_better, is_null)| is_better.unwrap_or(is_null).into());
                    Values::pick(&[&best, &next], &Vec::from_iter(choices))
                };
                operands.into_iter().reduce(better).expect("a call has an argument")
            }
            Op::Cast => self.cast(operands.remove(0), types, None, &mut faults),
            Op::Text(ref op) => text::apply(op, &operands, rows, &mut faults),
            Op::Extract(part) => part.extract(first.numbers(), &self.zone),
            Op::Bits => bits(&operands, rows),
            Op::And | Op::Or | Op::Case | Op::Coalesce | Op::Try => {
                unreachable!("these return above")
            }
        };
        Evaluated { values, faults }
    }
}

/// `AND` or `OR`, in which one operand with the `decisive` value settles the result.
fn connect(operands: Vec<Evaluated<'_>>, decisive: bool) -> Evaluated<'_> {
    let mut result = operands[0].values.booleans().to_vec();
    for operand in &operands[1..] {
        for (so_far, &next) in result.iter_mut().zip(operand.values.booleans()) {
            let takes_next = (*so_far != Some(decisive)) & (next != Some(!decisive));
            *so_far = if takes_next { next } else { *so_far };
        }
    }
    let faults = operands.into_iter().flat_map(|operand| operand.faults);
    let faults = faults.filter(|fault| result[fault.row] != Some(decisive)).collect();
    Evaluated { values: Values::Boolean(result), faults }
}

fn case(operands: Vec<Evaluated<'_>>, rows: usize) -> Evaluated<'_> {
    let otherwise = operands.len() - 1;
    // Each row's choice is the index of an operand: a value, or a condition that has failed.
    let mut choices = vec![otherwise as u16; rows];
    for (condition, i) in operands[..otherwise].iter().zip(0..otherwise as u16).step_by(2).rev() {
        for (choice, &holds) in choices.iter_mut().zip(condition.values.booleans()) {
            *choice = if holds == Some(true) { i + 1 } else { *choice };
        }
        condition.faults.iter().for_each(|fault| choices[fault.row] = i);
    }
    let value = |i: usize| &operands[(i | 1).min(otherwise)].values;
    let values = Values::pick(&Vec::from_iter((0..operands.len()).map(value)), &choices);
    Evaluated { values, faults: chosen_faults(operands, &choices) }
}

fn coalesce(operands: Vec<Evaluated<'_>>, rows: usize) -> Evaluated<'_> {
    let mut choices = vec![u16::MAX; rows];
    for (operand, i) in operands.iter().zip(0..operands.len() as u16).rev() {
        for (choice, is_null) in choices.iter_mut().zip(operand.values.nulls()) {
            *choice = if is_null { *choice } else { i };
        }
        operand.faults.iter().for_each(|fault| choices[fault.row] = i);
    }
    let values = Values::pick(&Vec::from_iter(operands.iter().map(|it| &it.values)), &choices);
    Evaluated { values, faults: chosen_faults(operands, &choices) }
}

fn chosen_faults(operands: Vec<Evaluated<'_>>, choices: &[u16]) -> Vec<BadRow> {
    let faults = |(i, operand): (u16, Evaluated<'_>)| {
        operand.faults.into_iter().filter(move |fault| choices[fault.row] == i)
    };
    (0..).zip(operands).flat_map(faults).collect()
}

fn bits<'a>(conditions: &[Values<'_>], rows: usize) -> Values<'a> {
    let mut bits = vec![0_i64; rows];
    for (i, condition) in conditions.iter().enumerate() {
        for (bits, &holds) in bits.iter_mut().zip(condition.booleans()) {
            *bits |= i64::from(holds == Some(true)) << i;
        }
    }
    Values::exact(Numbers::integers(bits.into_iter().map(|bits| (bits != 0).then_some(bits))))
}
