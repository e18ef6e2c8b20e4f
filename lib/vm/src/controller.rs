//! The state of each of a cloud's three controllers.

use std::sync::Arc;

use crate::Cloud;
use crate::poll::Poller;
use crate::session::Sessions;

/// `R` is what the controller reads from the cloud about one object.
pub struct CloudController<C: Cloud, R> {
    pub sessions: Arc<Sessions<C>>,
    pub poller: Poller<R>,
}

impl<C: Cloud, R: Default> CloudController<C, R> {
    pub fn new(sessions: Arc<Sessions<C>>) -> Self {
        Self { sessions, poller: Poller::default() }
    }
}
