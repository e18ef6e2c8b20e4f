//! Ends a pass with `Ready` false, giving the condition and the outcome the same reason and message.

use rudderpost_api::condition::READY;
use rudderpost_runtime::Plan;

/// Reports progress, or a problem that the object recovers from by itself once the cause is fixed.
pub fn wait<K: Clone, A>(plan: &mut Plan<K, A>, reason: &str, message: String) {
    plan.wait_with(READY, false, reason, message);
}

/// Reports a problem that needs the user.
pub fn stall<K: Clone, A>(plan: &mut Plan<K, A>, reason: &str, message: String) {
    plan.stall_with(READY, reason, message);
}
