//! What earlier lines tell about later ones. The framer follows it through the input and gives each
//! piece a copy, so that pieces can still be parsed in any order, wherever they were cut.

use std::sync::Arc;

use memchr::memchr_iter;

use super::log::fields::is_field_list;
use crate::batch::{Cells, Span, Texts};
use crate::time::LogDate;

/// Only so many bytes of a line count.
const LINE: usize = 64 << 10;

#[derive(Clone, Default)]
pub(super) struct Context {
    /// The latest line that names the fields, in a log that has such lines.
    pub(super) field_list: Option<Arc<[u8]>>,
    /// The latest date, if times without a year are given one.
    pub(super) date: Option<LogDate>,
    /// The start of a line whose end is still to be passed.
    partial_line: Vec<u8>,
}

impl Context {
    /// Moves past `bytes`, which may start and end anywhere in a line.
    pub(super) fn pass(&mut self, bytes: &[u8], newline: u8) {
        if self.field_list.is_none() && self.date.is_none() {
            return;
        }
        let mut start = 0;
        for end in memchr_iter(newline, bytes) {
            if self.partial_line.is_empty() {
                self.pass_line(&bytes[start..end]);
            } else {
                let line = [&std::mem::take(&mut self.partial_line), &bytes[start..end]].concat();
                self.pass_line(&line);
            }
            start = end + 1;
        }
        self.partial_line.extend(bytes[start..].iter().take(LINE - self.partial_line.len()));
    }

    #[inline]
    fn pass_line(&mut self, line: &[u8]) {
        let line = &line[..line.len().min(LINE)];
        self.date.iter_mut().for_each(|date| date.pass(line));
        if self.field_list.is_some() && is_field_list(line.trim_ascii()) {
            self.field_list = Some(line.trim_ascii().into());
        }
    }

    /// The `times` of the `records` of the piece that starts here, with their years put in. Returns
    /// `None` if no year was given.
    pub(super) fn with_years(
        &self,
        times: Cells<'_>,
        records: &[Span],
        newline: u8,
    ) -> Option<Texts> {
        let mut context = Self { date: Some(self.date?), ..Self::default() };
        let (mut completed, mut passed) = (Texts::with_capacity(records.len()), 0);
        for (record, time) in records.iter().zip(times.iter()) {
            context.pass(&times.bytes[passed..=record.end()], newline);
            passed = record.end() + 1;
            let date = context.date?;
            completed.push_with(|out| date.complete(time, out));
        }
        Some(completed)
    }
}
