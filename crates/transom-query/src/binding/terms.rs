//! The keys and the aggregates of a query, each of which is a name and an expression.

use transom_io::{Column, ColumnType};

use crate::aggregate::{Call, Function, ShortForm};
use crate::catalog::Catalog;
use crate::error::{Error, Invalid};
use crate::expression::{Binder, Expr, Leaf, Named, Node, Problem, Type};
use crate::schema::InputColumn;

pub(super) struct BoundKey {
    pub(super) column: Column,
    /// The key's text, from its row.
    pub(super) expr: Expr,
    /// The type of the value that the text stands for.
    pub(super) ty: Type,
}

pub(super) struct BoundOutput {
    pub(super) column: Column,
    pub(super) expr: Expr,
    /// What the column's name means in another expression.
    pub(super) meaning: Result<Expr, Problem>,
}

/// The keys in `text`, which may have commas between several.
pub(super) fn keys(
    text: &str,
    catalog: &Catalog,
    rows: Binder<'_>,
) -> Result<Vec<BoundKey>, Invalid> {
    if let Some(column) = catalog.name_in(text) {
        return Ok(vec![plain_key(column, column, catalog, rows)]);
    }
    let key = |term: &str| {
        let (name, text) =
            if catalog.name_in(term).is_some() { (None, term) } else { split_name(term) };
        match catalog.name_in(text).filter(|column| !column.is_empty()) {
            Some(column) => Ok(plain_key(name.unwrap_or(column), column, catalog, rows)),
            None => {
                computed_key(name, text, catalog, rows).map_err(|it| it.in_text(text, "key").into())
            }
        }
    };
    split_at_commas(text).into_iter().map(str::trim).map(key).collect()
}

fn plain_key(name: &str, column: &str, catalog: &Catalog, rows: Binder<'_>) -> BoundKey {
    let ty = if catalog.type_of(column).is_some() { rows.column(column).ty } else { Type::Cell };
    let column_type = InputColumn::new(column, catalog).key_type();
    BoundKey { column: Column::new(name, column_type), expr: Expr::column(column, Type::Text), ty }
}

fn computed_key(
    name: Option<&str>,
    text: &str,
    catalog: &Catalog,
    rows: Binder<'_>,
) -> Result<BoundKey, Problem> {
    let expr = rows.bind_text(text)?;
    // `site='eu'` is a label, and `status=200` was meant to compare.
    if expr.is_constant() && name.is_none_or(|name| catalog.has(name)) {
        let reason =
            "this key is the same for all rows; a comparison needs a name, as in ok=status=200";
        return Err(Problem::new(expr.place, reason));
    }
    let (ty, column) = (expr.ty, Column::new(name.unwrap_or(text), expr.ty.column_type()));
    Ok(BoundKey { column, expr: expr.into_text(), ty })
}

/// The aggregates in `text`, which may have commas between several.
pub(super) fn split_aggregates<'a>(text: &'a str, catalog: &Catalog) -> Vec<&'a str> {
    let is_one =
        |it: ShortForm<'_>| it.column.is_none_or(|column| catalog.name_in(column).is_some());
    if ShortForm::parse(text).is_some_and(is_one) { vec![text] } else { split_at_commas(text) }
}

pub(super) fn aggregate(
    text: &str,
    catalog: &Catalog,
    results: Binder<'_>,
) -> Result<BoundOutput, Error> {
    if let Some(mut short) = ShortForm::parse(text)
        && let Some(column) = short.column.map_or(Some(None), |it| catalog.name_in(it).map(Some))
    {
        short.column = column;
        return plain_aggregate(&short, catalog, results);
    }
    let (name, text) = split_name(text);
    let is_funnel = text.to_lowercase().starts_with("funnel(");
    let name = name.unwrap_or(if is_funnel { "funnel" } else { text });
    let output = results.bind_text(text).and_then(|expr| computed_output(name, expr));
    Ok(output.map_err(|problem| Invalid::from(problem.in_text(text, "agg")))?)
}

/// An aggregate of a column as it stands, whose result keeps that column's type where it can.
fn plain_aggregate(
    short: &ShortForm<'_>,
    catalog: &Catalog,
    results: Binder<'_>,
) -> Result<BoundOutput, Error> {
    let (name, function) = (short.name(), short.function);
    let Some(column) = short.column else {
        let expr = results.of_all_rows(function);
        return Ok(computed_output(&name, expr).expect("it is no list"));
    };
    let meaning = results.aggregate(function, results.column(column));
    if function.is_extreme()
        && catalog.is_written_time(column)
        && catalog.type_of(column).is_none_or(|it| !it.is_temporal())
    {
        let output = meaning.and_then(|expr| computed_output(&name, expr));
        return Ok(output.map_err(|problem| Invalid::from(problem.in_text(column, "agg")))?);
    }
    let argument =
        Expr::column(column, if function.takes_text() { Type::Text } else { Type::NUMBER });
    Ok(BoundOutput {
        column: InputColumn::new(column, catalog).aggregate(&name, function)?,
        expr: Expr::aggregate(Call { function, argument: Some(argument) }, Type::NUMBER),
        meaning,
    })
}

fn computed_output(name: &str, expr: Expr) -> Result<BoundOutput, Problem> {
    let is_list =
        matches!(&expr.node, Node::Leaf(Leaf::Aggregate(it)) if it.function == Function::List);
    let meaning = if is_list { expr } else { without_lists(expr)? };
    let column_type = meaning.ty.column_type();
    let exact_integers = column_type == ColumnType::Float64 && meaning.ty != Type::Float;
    // The output has no cells for these types, and takes their text.
    let is_text = matches!(meaning.ty, Type::Null | Type::Boolean | Type::Date) && !is_list;
    Ok(BoundOutput {
        column: Column { exact_integers, is_list, ..Column::new(name, column_type) },
        expr: if is_text { meaning.clone().into_text() } else { meaning.clone() },
        meaning: Ok(meaning),
    })
}

/// What the top is chosen by: the output with this name, or else an expression.
pub(super) fn score(text: &str, outputs: &[Named], results: Binder<'_>) -> Result<Expr, Invalid> {
    let named = outputs.iter().find(|(name, _)| name == text).map(|(_, meaning)| meaning.clone());
    let expr = named.unwrap_or_else(|| results.bind_text(text)).and_then(without_lists);
    let score = expr.and_then(|it| if it.ty.is_temporal() { Ok(it) } else { results.number(it) });
    Ok(score.map_err(|problem| problem.in_text(text, "by"))?)
}

pub(super) fn without_lists(mut expr: Expr) -> Result<Expr, Problem> {
    let mut has_list = false;
    expr.visit_leaves(&mut |leaf, _| {
        has_list |= matches!(leaf, Leaf::Aggregate(call) if call.function == Function::List);
    });
    if has_list {
        Err(Problem::new(expr.place, "a list can only be written as it is"))
    } else {
        Ok(expr)
    }
}

/// Splits `NAME=EXPRESSION`. An equals sign that is part of the expression splits nothing.
fn split_name(term: &str) -> (Option<&str>, &str) {
    let is_name = |name: &str| {
        let has_call = name.match_indices('(').any(|(at, _)| !name[..at].ends_with(' '));
        let is_balanced = name.matches('(').count() == name.matches(')').count();
        is_balanced
            && !(has_call
                || name.is_empty()
                || name.ends_with(['<', '>', '!'])
                || name.contains('\''))
            && !name.to_lowercase().split(' ').any(|word| word == "when")
    };
    match term.split_once('=') {
        Some((name, text)) if is_name(name.trim()) && !text.starts_with('=') => {
            (Some(name.trim()), text.trim())
        }
        _ => (None, term.trim()),
    }
}

/// Splits `text` at the commas that are in no brackets and no quotes.
fn split_at_commas(text: &str) -> Vec<&str> {
    let (mut depth, mut quote) = (0, None);
    let is_separator = |character: char| {
        match (quote, character) {
            (Some(open), _) => quote = quote.filter(|_| character != open),
            (None, '\'' | '"') => quote = Some(character),
            (None, '(') => depth += 1,
            (None, ')') => depth -= 1,
            _ => return character == ',' && depth == 0,
        }
        false
    };
    text.split(is_separator).collect()
}
