use std::collections::HashMap;
use std::sync::{Arc, Weak};

type Callback = dyn Fn() + Send + Sync;

/// Asks for another pass over one object. Work in the background can keep a clone, to report that it has news.
#[derive(Clone, derive_more::Debug)]
#[debug("Waker")]
pub struct Waker(Arc<Callback>);

impl Waker {
    pub fn new(callback: impl Fn() + Send + Sync + 'static) -> Self {
        Self(Arc::new(callback))
    }

    pub fn wake(&self) {
        (self.0)();
    }
}

/// Those who read something, each once. They are held weakly, so that an object that is gone is forgotten.
#[derive(Default)]
pub struct Readers(HashMap<usize, Weak<Callback>>);

impl Readers {
    pub fn add(&mut self, waker: &Waker) {
        // What never changes wakes nobody, and would keep every reader that it has ever had.
        if self.0.len() == self.0.capacity() {
            self.prune();
        }
        self.0.entry(Arc::as_ptr(&waker.0).addr()).or_insert_with(|| Arc::downgrade(&waker.0));
    }

    pub fn wake(self) {
        self.0.into_values().filter_map(|reader| reader.upgrade()).for_each(|callback| callback());
    }

    /// Forgets the readers that are gone, and says whether any are left.
    pub fn prune(&mut self) -> bool {
        self.0.retain(|_, reader| reader.strong_count() > 0);
        !self.0.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readers_that_are_gone_do_not_pile_up() {
        let (mut readers, staying) = (Readers::default(), Waker::new(|| ()));
        readers.add(&staying);
        (0..1000).for_each(|_| readers.add(&Waker::new(|| ())));
        assert!(readers.0.len() < 10, "{}", readers.0.len());
        assert!(readers.prune());
    }
}
