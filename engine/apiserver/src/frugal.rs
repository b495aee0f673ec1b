//! Lists that every cluster has. Doubling would leave a third of each unused.

pub trait Frugal {
    /// Makes room for one more item, and for few others.
    fn make_room(&mut self);
}

impl<T> Frugal for Vec<T> {
    #[inline]
    fn make_room(&mut self) {
        if self.len() == self.capacity() {
            self.reserve_exact(2 + self.len() / 4 * 2);
        }
    }
}
