//! Reasons for waiting that clusters and machines share.

use jiff::Timestamp;
use rudderpost_api::MetaExt;
use rudderpost_runtime::{Blocker, Outcome};

use crate::api::Kind;

/// The outer error is of the Kubernetes API. The inner one says what blocks the object.
pub type OrBlocked<T> = rudderpost_runtime::Result<Result<T, Outcome>>;

/// Such as `OpenStackMachine prod-1`.
pub fn title<K: Kind>(object: &K) -> String {
    format!("{} {}", K::kind(&()), object.name())
}

pub fn waiting(reason: &str, message: String) -> Outcome {
    Outcome::Waiting(Blocker::new(reason, message))
}

pub fn copied_owner_id(subject: &str) -> Outcome {
    let message = format!("{subject} has another object's spec.ownerID. Re-create it without ownerID and providerID");
    Outcome::Stalled(Blocker::new("CopiedOwnerID", message))
}

pub fn request_in_doubt(subject: &str, until: Timestamp) -> Outcome {
    let cause = "a request to the cloud got no response, and may still create a resource";
    waiting("RequestInDoubt", format!("{subject} is waiting until {until:.0}: {cause}"))
}
