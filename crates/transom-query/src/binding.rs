//! A query bound to the columns of its inputs: what it reads, what it aggregates and what it writes.

mod terms;

use std::sync::Arc;

use transom_io::{Column, ColumnType, OutputFormat, PlotShape, Selection};

use self::terms::{BoundKey, BoundOutput};
use crate::aggregate::{Aggregates, Call};
use crate::catalog::Catalog;
use crate::error::{Error, Invalid};
use crate::expression::{Binder, Evaluator, Expr, Leaf, Named, Node, Problem, Type};
use crate::projection::RowPlan;
use crate::result::{InputColumns, Output, ResultPlan};
use crate::schema::{BOUNDS, InputColumn};
use crate::spec::{Emit, QuerySpec, WindowSpec};

pub(crate) struct BoundQuery {
    /// The columns that are read, and what the decoder computes from them.
    pub(crate) selection: Selection,
    pub(crate) aggregates: Aggregates,
    pub(crate) results: Arc<ResultPlan>,
    /// The columns of the output.
    pub(crate) columns: Vec<Column>,
    pub(crate) key_names: Vec<String>,
    /// The index of the first aggregate among the `columns`.
    pub(crate) first_aggregate: usize,
    pub(crate) plot_shape: PlotShape,
    /// For a job that emits rows: how each starts.
    pub(crate) input_columns: Option<Arc<InputColumns>>,
}

impl BoundQuery {
    pub(crate) fn new(
        spec: &QuerySpec,
        catalog: &Catalog,
        format: OutputFormat,
    ) -> Result<Self, Error> {
        let evaluator = Evaluator::new(spec.reading.zone());
        let rows = Binder::of_rows(catalog, &evaluator);
        let mut keys = Vec::new();
        for text in &spec.keys {
            keys.extend(terms::keys(text, catalog, rows)?);
        }
        let filter =
            bind_as(spec.filter.as_deref(), "where", rows, |it| rows.expect(it, Type::Boolean))?;

        let mut names = names_of_keys_and_bounds(&keys);
        let mut outputs = Vec::new();
        for text in spec.aggregates.iter().flat_map(|it| terms::split_aggregates(it, catalog)) {
            let output = terms::aggregate(text, catalog, rows.of_results(&names))?;
            names.push((output.column.name.clone(), output.meaning.clone()));
            outputs.push(output);
        }
        let results = rows.of_results(&names);
        let having = bind_as(spec.having.as_deref(), "having", results, |it| {
            rows.expect(it, Type::Boolean)
        })?;
        let first_name = outputs.first().map_or("count", |it| &it.column.name);
        let by = spec.top.as_ref().map(|top| top.by.as_deref().unwrap_or(first_name));
        let score = by.map(|by| terms::score(by, &names, results)).transpose()?;

        let plot_shape = crate::plot::shape(spec, outputs.first().map(|it| &it.expr));
        let mut cells = FiredCells::default();
        let plan = ResultPlan {
            outputs: outputs.iter().map(|it| cells.output(it.expr.clone())).collect(),
            having: having.map(|it| cells.link(it)),
            score: score.map(|it| cells.link(it)),
            rows_cell: counter_of_rows(spec).map(|call| cells.index_of(call)),
            text_cells: cells.0.iter().map(|call| call.function.gives_text()).collect(),
            key_columns: keys.len(),
            evaluator: evaluator.clone(),
        };

        let mut row_plan = RowPlan::new(keys.iter().map(|it| it.expr.clone()).collect(), filter);
        let aggregates = Aggregates::new(&cells.0, catalog, &mut row_plan);
        let (mut columns, mut input_columns) =
            (Vec::from_iter(keys.iter().map(|it| it.column.clone())), None);
        if spec.firings.emit() == Emit::Rows {
            let is_new = |(_, key): &(usize, &BoundKey)| {
                key.expr.as_plain_column() != Some(&key.column.name)
                    || !catalog.has(&key.column.name)
            };
            let new_keys = Vec::from_iter(keys.iter().enumerate().filter(is_new).map(|(i, _)| i));
            let column =
                |name: &String| Column::new(name, InputColumn::new(name, catalog).key_type());
            let key_columns = new_keys.iter().map(|&i| keys[i].column.clone());
            let key_columns = Vec::from_iter(key_columns);
            let input = InputColumns::new(catalog, format, (new_keys, keys.len()), &mut row_plan);
            columns = input.names.iter().map(column).chain(key_columns).collect();
            input_columns = Some(input);
        }
        columns.extend(BOUNDS.map(|name| Column::new(name, ColumnType::INSTANT)));
        let first_aggregate = columns.len();
        columns.extend(outputs.into_iter().map(|BoundOutput { column, .. }| column));
        columns.extend(spec.firings.label().map(|name| Column::new(name, ColumnType::Text)));
        check_names(&columns)?;

        let is_exhaustive = input_columns.as_ref().is_some_and(|it| !it.keeps_json());
        let selection =
            Selection { nanos: aggregates.needs_nanos(), is_exhaustive, ..Selection::default() };
        let selection = spec.reading.select(selection);
        Ok(Self {
            selection: row_plan.into_selection(selection, catalog, evaluator),
            aggregates,
            results: Arc::new(plan),
            columns,
            key_names: keys.into_iter().map(|key| key.column.name).collect(),
            first_aggregate,
            plot_shape,
            input_columns: input_columns.map(Arc::new),
        })
    }

    /// Refuses a plot of a first aggregate that is no number.
    pub(crate) fn check_plot(&self) -> Result<(), Invalid> {
        let is_number = |it: &Column| it.column_type.is_number() && !it.is_list;
        self.columns
            .get(self.first_aggregate)
            .is_some_and(is_number)
            .then_some(())
            .ok_or(Invalid::PlotOfText)
    }
}

/// Binds the `text` of a `setting` if it is given, and then applies `finish`.
fn bind_as(
    text: Option<&str>,
    setting: &'static str,
    binder: Binder<'_>,
    finish: impl FnOnce(Expr) -> Result<Expr, Problem>,
) -> Result<Option<Expr>, Invalid> {
    let Some(text) = text else { return Ok(None) };
    let expr = binder.bind_text(text).and_then(terms::without_lists).and_then(finish);
    Ok(Some(expr.map_err(|problem| problem.in_text(text, setting))?))
}

fn names_of_keys_and_bounds(keys: &[BoundKey]) -> Vec<Named> {
    let key =
        |(i, key): (usize, &BoundKey)| (key.column.name.clone(), Expr::leaf(Leaf::Key(i), key.ty));
    let bounds = [Leaf::WindowStart, Leaf::WindowEnd].map(|leaf| Expr::leaf(leaf, Type::Time));
    let bounds = BOUNDS.map(str::to_owned).into_iter().zip(bounds);
    keys.iter().enumerate().map(key).chain(bounds).map(|(name, expr)| (name, Ok(expr))).collect()
}

/// The count of a window's rows, if the job needs it whether or not it is an output.
fn counter_of_rows(spec: &QuerySpec) -> Option<Call> {
    let is_needed = match spec.windows {
        WindowSpec::Rolling(_) => false,
        WindowSpec::Grid(grid) if grid.repeats_previous => true,
        _ => spec.firings.emit() == Emit::Rows,
    };
    is_needed.then_some(Call::ROWS)
}

fn check_names(columns: &[Column]) -> Result<(), Invalid> {
    let is_repeated =
        |&i: &usize| columns[..i].iter().any(|earlier| earlier.name == columns[i].name);
    let repeated = (0..columns.len()).find(is_repeated);
    repeated.map_or(Ok(()), |i| Err(Invalid::DuplicateColumn(columns[i].name.clone())))
}

/// The aggregate in each cell of a firing.
#[derive(Default)]
struct FiredCells(Vec<Call>);

impl FiredCells {
    fn index_of(&mut self, call: Call) -> usize {
        crate::projection::index_of(&mut self.0, call)
    }

    /// An output that is one aggregate always gets a cell of its own, so that a firing of a query
    /// without expressions is a row of the output. Checkpoints of a changelog hold such rows.
    fn output(&mut self, expr: Expr) -> Output {
        match expr.node {
            Node::Leaf(Leaf::Aggregate(call))
                if expr.ty.is_number() || call.function.gives_text() =>
            {
                self.0.push(*call);
                Output::Fired(self.0.len() - 1)
            }
            _ => Output::Computed(self.link(expr)),
        }
    }

    /// Gives each aggregate of `expr` a cell.
    fn link(&mut self, mut expr: Expr) -> Expr {
        expr.visit_leaves(&mut |leaf, _| {
            if let Leaf::Aggregate(call) = leaf {
                *leaf = Leaf::Fired(self.index_of((**call).clone()));
            }
        });
        expr
    }
}
