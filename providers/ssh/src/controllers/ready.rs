//! Ends a pass with `Ready` false, giving the condition and the outcome the same reason and message.

use kube::core::object::HasStatus;
use rudderpost_api::Condition;
use rudderpost_api::condition::READY;
use rudderpost_runtime::Plan;

/// Reports progress, or a problem that the object recovers from by itself once the cause is fixed.
pub fn wait<K: Clone + HasStatus<Status: Default>, A>(plan: &mut Plan<K, A>, reason: &str, message: String) {
    plan.set(Condition::new(READY, false, reason).with_message(&message));
    plan.wait(reason, message);
}

/// Reports a problem that needs the user.
pub fn stall<K: Clone + HasStatus<Status: Default>, A>(plan: &mut Plan<K, A>, reason: &str, message: String) {
    plan.set(Condition::new(READY, false, reason).with_message(&message));
    plan.stall(reason, message);
}
