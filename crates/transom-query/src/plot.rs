//! How a query's first aggregate is drawn.

use transom_io::{PlotShape, PlotSteps};

use crate::aggregate::Function::{ApproxDistinct, Count, Distinct, Sum};
use crate::expression::{Expr, Leaf, Node};
use crate::spec::{QuerySpec, Steps, WindowSpec};

pub(crate) fn shape(spec: &QuerySpec, first_aggregate: Option<&Expr>) -> PlotShape {
    let adds_up = first_aggregate.is_some_and(|expr| {
        matches!(&expr.node, Node::Leaf(Leaf::Aggregate(call))
            if matches!(call.function, Count | Sum | Distinct | ApproxDistinct))
    });
    // A window that these leave out need not be empty.
    let has_all_results = spec.having.is_none() && spec.top.is_none();
    match spec.windows {
        WindowSpec::Grid(grid) => PlotShape::Steps(PlotSteps {
            step: grid.step().roughly(),
            is_zero_when_empty: adds_up && has_all_results,
            is_drawn_at_end: matches!(grid.steps, Steps::Cumulate(_)),
        }),
        WindowSpec::Session { .. } => PlotShape::Spans,
        WindowSpec::Count(_) | WindowSpec::Rolling(_) => PlotShape::Line,
    }
}
