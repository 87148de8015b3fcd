//! What followed files, topics and held rows need of text.

use memchr::memchr_iter;

use super::{Part, Piece, PieceKind, Plan, Source};

impl Source {
    /// JSON Lines that are all there, whatever they look like.
    #[cfg(feature = "kafka")]
    pub(in crate::input) fn json_lines(lines: Vec<u8>) -> std::io::Result<Self> {
        let mut framer = super::Framer::new(Box::new(std::io::Cursor::new(lines)), false);
        while framer.read_more()? {}
        let (columns, syntax) = (super::json_columns(&framer), super::Syntax::Json);
        Ok(Self { columns, framer, syntax, header: None, title_lines: 0, is_reflowed: false })
    }

    /// What has been read, but is no whole row yet.
    pub(in crate::input) fn pending(&self) -> &[u8] {
        self.framer.pending()
    }
}

impl Part {
    #[cfg(feature = "kafka")]
    pub(in crate::input) fn json_lines(lines: Vec<u8>) -> Self {
        let piece = Piece { length: lines.len(), buffer: lines, kind: PieceKind::Records };
        Self { piece, syntax: super::Syntax::Json, newline: b'\n' }
    }

    pub(in crate::input) fn bytes(&self) -> &[u8] {
        &self.piece.buffer[..self.piece.length]
    }

    /// How many lines come before each of `rows`, which are in order.
    pub(in crate::input) fn lines_before(&self, plan: &Plan, rows: &[usize]) -> Vec<u64> {
        let records = self.split(plan).records;
        let mut breaks = memchr_iter(self.newline, &self.piece.buffer).peekable();
        let mut lines = 0;
        let count = |&row: &usize| {
            while breaks.next_if(|&at| at < records[row].start()).is_some() {
                lines += 1;
            }
            lines
        };
        rows.iter().map(count).collect()
    }

    /// Takes away the records before `row`.
    pub(in crate::input) fn split_to(&mut self, plan: &Plan, row: usize) -> Self {
        let length = self.split(plan).records[row].start();
        let rest = self.piece.buffer[length..self.piece.length].to_vec();
        self.piece.length = rest.len();
        let buffer = std::mem::replace(&mut self.piece.buffer, rest);
        let piece = Piece { buffer, length, kind: PieceKind::Records };
        Self { piece, syntax: self.syntax.clone(), newline: self.newline }
    }
}
