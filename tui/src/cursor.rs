//! A selection in a list, and the window of the list that is on the screen.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Move {
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    First,
    Last,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Cursor {
    pub index: usize,
    offset: usize,
    /// The number of rows when the list was last drawn.
    height: usize,
}

impl Cursor {
    pub fn move_selection(&mut self, to: Move, len: usize) {
        let index = match to {
            Move::Up => self.index.saturating_sub(1),
            Move::Down => self.index + 1,
            Move::PageUp => self.index.saturating_sub(self.height),
            Move::PageDown => self.index + self.height,
            Move::First => 0,
            Move::Last => len,
            Move::Left | Move::Right => self.index,
        };
        self.index = index.min(len.saturating_sub(1));
    }

    /// The items to draw in `height` rows. It scrolls no more than it must to show the selection.
    pub fn window(&mut self, len: usize, height: u16) -> Range<usize> {
        self.height = usize::from(height).max(1);
        self.index = self.index.min(len.saturating_sub(1));
        self.offset = self
            .offset
            .clamp((self.index + 1).saturating_sub(self.height), self.index);
        self.offset = self.offset.min(len.saturating_sub(self.height));
        self.offset..len.min(self.offset + self.height)
    }
}
