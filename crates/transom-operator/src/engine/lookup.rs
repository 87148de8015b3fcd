//! Reading a key's open windows without changing them.

use std::collections::BTreeMap;

use super::layout::Layout;
use super::plan::{ContentsState, Out, PaneOf, Plan};
use super::row::{Fill, KeyRow};
use super::rules::{Rules, ToSink};
use crate::contents::Contents;
use crate::{Error, WindowContext, WindowFunction};

/// An open window, wherever its layout keeps it.
pub(crate) struct View<'a, P: Plan> {
    /// A window that is only in slices has none.
    pub(crate) pane: Option<&'a PaneOf<P>>,
    /// All of the window's contents, if any of them are shared.
    combined: Option<ContentsState<P>>,
}

impl<P: Plan> View<'_, P> {
    /// The window's contents, unless it is empty.
    pub(crate) fn contents(&self) -> Option<&ContentsState<P>> {
        let own = self.pane.filter(|pane| pane.fill != Fill::Empty).map(|pane| &pane.contents);
        self.combined.as_ref().or(own)
    }
}

impl<P: Plan> Rules<P> {
    /// The open windows of a row.
    pub(crate) fn views<'a>(
        &self,
        assigner: &P::Assigner,
        row: &'a KeyRow<P>,
    ) -> BTreeMap<P::Window, View<'a, P>> {
        let mut views = BTreeMap::new();
        P::Layout::visit_shared(assigner, self, &row.shared, |window, contents| {
            views.insert(window, View { pane: None, combined: Some(contents) });
        });
        for (window, pane) in row.windows.panes.iter() {
            let shared = views.remove(window).and_then(|view| view.combined);
            let combined = shared.map(|it| self.contents.combine(Some(it), &pane.contents));
            views.insert(window.clone(), View { pane: Some(pane), combined });
        }
        views
    }

    /// See [`Operator::lookup`](crate::Operator::lookup).
    pub(crate) fn lookup(
        &mut self,
        assigner: &P::Assigner,
        key: &P::Key,
        row: &KeyRow<P>,
        sink: &mut impl Out<P>,
    ) -> Result<(), Error> {
        let no_state = Default::default();
        for (window, view) in &self.views(assigner, row) {
            let Some(contents) = view.contents() else { continue };
            let (index, window_state) =
                view.pane.map_or((0, &no_state), |pane| (pane.firings, &pane.window_state));
            let copies = self.function.copy_state(window_state, &row.windows.key_state);
            let (window_state, key_state) = &mut copies.ok_or(Error::Unsupported(
                "a lookup needs `copy_state` of a window function that keeps state",
            ))?;
            let timing = self.timing_now(window);
            let (place, firing) = ((key, window), (timing, index, false));
            let ctx = &mut WindowContext::new(place, firing, self.now(), window_state, key_state);
            let out = &mut ToSink::<P, _> { key, window, timing, index, sink };
            self.contents.peek(contents, window, |input| self.function.process(input, ctx, out));
        }
        Ok(())
    }
}
