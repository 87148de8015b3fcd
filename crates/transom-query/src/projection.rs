//! What a query computes from each row before the row meets its windows.

use std::borrow::Cow;
use std::sync::Arc;

use transom_io::{BadRow, Batch, Numbers, Projection, Selection, Texts, TimeRules, join_keys};

use crate::catalog::Catalog;
use crate::expression::{Evaluated, Evaluator, Expr, Leaf, MILLIS, Strings, Type, Values};

/// The filter, and the expression behind each column of the batches that the operator gets.
#[derive(Debug)]
pub(crate) struct RowPlan {
    filter: Option<Expr>,
    keys: Vec<Expr>,
    numbers: Vec<Expr>,
    texts: Vec<Expr>,
    /// The columns of typed dates and times that are read as numbers, to be compared.
    pub(crate) compared: Vec<String>,
}

impl RowPlan {
    pub(crate) fn new(keys: Vec<Expr>, filter: Option<Expr>) -> Self {
        Self { filter, keys, numbers: Vec::new(), texts: Vec::new(), compared: Vec::new() }
    }

    /// The index of `expr` among a batch's texts if it is text, and otherwise among its numbers.
    /// Floats are there as their [`sortable`] integers.
    pub(crate) fn column_of(&mut self, expr: Expr) -> usize {
        match expr.ty {
            Type::Cell | Type::Text => index_of(&mut self.texts, Expr { ty: Type::Text, ..expr }),
            Type::Exact(_) => index_of(&mut self.numbers, Expr { ty: Type::NUMBER, ..expr }),
            _ => index_of(&mut self.numbers, expr),
        }
    }

    pub(crate) fn texts(&self) -> usize {
        self.texts.len()
    }

    /// Completes `selection`. It has a projection only if there is something to compute.
    pub(crate) fn into_selection(
        mut self,
        mut selection: Selection,
        catalog: &Catalog,
        evaluator: Evaluator,
    ) -> Selection {
        let plain = |exprs: &[Expr]| -> Option<Vec<String>> {
            exprs.iter().map(|expr| Some(expr.as_plain_column()?.to_owned())).collect()
        };
        selection.compared = std::mem::take(&mut self.compared);
        if let Some(keys) = plain(&self.keys) {
            (selection.keys, self.keys) = (keys, Vec::new());
        }
        if let (None, [], Some(numbers), Some(texts)) =
            (&self.filter, &self.keys[..], plain(&self.numbers), plain(&self.texts))
        {
            return Selection { numbers, texts, ..selection };
        }
        let mut read = ColumnsRead { time: catalog.written_time.clone(), ..ColumnsRead::default() };
        let exprs = self
            .filter
            .iter_mut()
            .chain(&mut self.keys)
            .chain(&mut self.numbers)
            .chain(&mut self.texts);
        exprs.for_each(|expr| expr.visit_leaves(&mut |leaf, ty| read.add(leaf, ty)));
        let (numbers, texts) = (read.numbers.clone(), read.texts.clone());
        let projection = Some(Arc::new(RowProjection { plan: self, read, evaluator }) as _);
        Selection { numbers, texts, projection, ..selection }
    }
}

/// Where `item` is in `list`, after adding it if it is new.
pub(crate) fn index_of<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

/// An integer that sorts as `float` does. Applied to that integer's bits, it gives the float's.
#[inline]
pub(crate) fn sortable(float: f64) -> i64 {
    let bits = float.to_bits().cast_signed();
    bits ^ ((bits >> 63).cast_unsigned() >> 1).cast_signed()
}

/// The reverse of [`sortable`].
#[inline]
pub(crate) fn float_of(integer: i64) -> f64 {
    f64::from_bits(sortable(f64::from_bits(integer.cast_unsigned())).cast_unsigned())
}

/// `values` as numbers that sort alike: exact ones as they are, and floats as [`sortable`] integers.
pub(crate) fn sortable_numbers(values: Values<'_>) -> Numbers {
    match values {
        Values::Exact(numbers) => numbers.into_owned(),
        floats => Numbers::integers(
            floats.floats().iter().map(|&it| (!it.is_nan()).then(|| sortable(it))),
        ),
    }
}

/// The columns that the decoder reads for the expressions.
#[derive(Debug, Default)]
struct ColumnsRead {
    /// The time column. As a time, it need not be read again.
    time: Option<String>,
    numbers: Vec<String>,
    texts: Vec<String>,
}

enum Read {
    Time,
    Number(usize),
    Text(usize),
}

impl ColumnsRead {
    fn is_time(&self, name: &str, ty: Type) -> bool {
        ty == Type::Time && self.time.as_ref().is_some_and(|time| transom_io::same_name(time, name))
    }

    fn add(&mut self, leaf: &Leaf, ty: Type) {
        if let Leaf::Column(name) = leaf
            && !self.is_time(name, ty)
        {
            index_of(
                if ty.is_number() { &mut self.numbers } else { &mut self.texts },
                name.clone(),
            );
        }
    }

    fn find(&self, name: &str, ty: Type) -> Read {
        let among =
            |names: &[String]| names.iter().position(|it| it == name).expect("it has been added");
        match ty {
            _ if self.is_time(name, ty) => Read::Time,
            _ if ty.is_number() => Read::Number(among(&self.numbers)),
            _ => Read::Text(among(&self.texts)),
        }
    }
}

#[derive(Debug)]
struct RowProjection {
    plan: RowPlan,
    read: ColumnsRead,
    evaluator: Evaluator,
}

impl Projection for RowProjection {
    fn apply(
        &self,
        batch: &mut Batch,
        not_numbers: &[Vec<BadRow>],
        times: &TimeRules,
    ) -> Vec<BadRow> {
        let (rows, evaluator) = (batch.times().len(), self.evaluator.with_rules(times));
        let (mut numbers, mut texts) =
            (std::mem::take(&mut batch.numbers), std::mem::take(&mut batch.texts));
        let column = |leaf: &Leaf, ty: Type| {
            let Leaf::Column(name) = leaf else { unreachable!("a row has only columns") };
            match self.read.find(name, ty) {
                Read::Time => {
                    Values::exact(Numbers::uniform(batch.times().to_vec(), MILLIS)).into()
                }
                Read::Number(i) => Evaluated {
                    values: Values::Exact(Cow::Borrowed(&numbers[i])),
                    faults: not_numbers[i].clone(),
                },
                Read::Text(i) => Values::Text(Strings::of_cells(Cow::Borrowed(&texts[i]))).into(),
            }
        };
        let (mut faults, mut filtered) = (Vec::new(), Vec::new());
        if let Some(filter) = &self.plan.filter {
            let verdicts = evaluator.evaluate(filter, rows, &column);
            filtered = verdicts.values.booleans().iter().map(|&it| it != Some(true)).collect();
            faults = verdicts.faults;
        }
        let mut evaluate = |expr: &Expr| {
            let evaluated = evaluator.evaluate(expr, rows, &column);
            faults.extend(
                evaluated.faults.into_iter().filter(|it| filtered.get(it.row) != Some(&true)),
            );
            evaluated.values
        };
        let keys = Vec::from_iter(self.plan.keys.iter().map(&mut evaluate));
        let keys = (!keys.is_empty()).then(|| {
            join_keys(&Vec::from_iter(keys.iter().map(|it| it.strings().texts.cells())), rows)
        });
        // A plain column is evaluated for its faults, and then moved rather than copied.
        let mut computed =
            |expr: &Expr| Some(evaluate(expr)).filter(|_| expr.as_plain_column().is_none());
        let new_numbers =
            Vec::from_iter(self.plan.numbers.iter().map(|it| computed(it).map(sortable_numbers)));
        let new_texts =
            Vec::from_iter(self.plan.texts.iter().map(|it| computed(it).map(Values::into_texts)));

        batch.numbers = merge(new_numbers, &self.plan.numbers, (&mut numbers, &self.read.numbers));
        batch.texts = merge::<Texts>(new_texts, &self.plan.texts, (&mut texts, &self.read.texts));
        batch.keys = keys.unwrap_or_else(|| std::mem::take(&mut batch.keys));
        batch.filtered = filtered;
        faults
    }
}

/// The column for each of `exprs`: the `computed` one, or else the one that was read under its name.
fn merge<C: Default>(
    computed: Vec<Option<C>>,
    exprs: &[Expr],
    (read, names): (&mut [C], &[String]),
) -> Vec<C> {
    let column = |(computed, expr): (Option<C>, &Expr)| {
        let index = || names.iter().position(|name| Some(name.as_str()) == expr.as_plain_column());
        computed.or_else(|| Some(std::mem::take(&mut read[index()?])))
    };
    computed.into_iter().zip(exprs).filter_map(column).collect()
}
