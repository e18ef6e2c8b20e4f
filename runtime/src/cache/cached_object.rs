//! A cached object is decoded while it is in use. Otherwise it is kept as JSON, in a third of the memory.

use std::sync::Arc;

use super::stored::{Packed, Stored};

#[derive(Clone)]
pub(crate) enum CachedObject {
    Open { object: Arc<dyn Stored>, packed: Option<Packed>, is_used: bool },
    Packed(Packed),
}

impl CachedObject {
    pub fn new(object: Arc<dyn Stored>) -> Self {
        Self::Open { object, packed: None, is_used: true }
    }

    /// Leaves it as it is held.
    pub fn peek(&self) -> Arc<dyn Stored> {
        match self {
            Self::Open { object, .. } => object.clone(),
            Self::Packed(Packed { json, decode }) => decode(json).expect("it has been decoded before"),
        }
    }

    pub fn open(&mut self) -> Arc<dyn Stored> {
        let object = self.peek();
        match self {
            Self::Open { is_used, .. } => *is_used = true,
            Self::Packed(it) => *self = Self::Open { object: object.clone(), packed: Some(it.clone()), is_used: true },
        }
        object
    }

    /// Packs it unless it has been opened since the last time. Encoding it costs one of `budget`.
    pub fn pack_unused(&mut self, budget: &mut usize) {
        let Self::Open { object, packed, is_used } = self else { return };
        if std::mem::take(is_used) {
            return;
        }
        let encode = || {
            *budget = budget.checked_sub(1)?;
            object.pack()
        };
        if let Some(packed) = packed.take().or_else(encode) {
            *self = Self::Packed(packed);
        }
    }
}
