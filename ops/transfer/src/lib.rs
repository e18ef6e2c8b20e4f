//! Taking a namespace's objects elsewhere: `move`, `backup` and `restore`, and the same steps for `adopt` and `release`.
//!
//! ```text
//! source                                   target
//! 1. record Leaving; fence; settle
//!                                          2. record Arriving; create fenced copies
//! 3. record HandedOver   (no way back)
//!                                          4. record Starting; lift the fences; record Settled
//! 5. record Delivered; delete the objects
//! 6. record Settled
//! ```
//!
//! The source stays fenced until its objects are gone, and the target is fenced until step 3, so the two never both act.
//! Each step is safe to repeat, and the records say which is next.

pub mod adoption;
mod archive;
mod arrival;
pub mod backup;
pub mod binding;
mod copies;
mod departure;
pub mod etcd;
mod fence;
#[cfg(test)]
mod fixtures;
mod folder;
mod kinds;
pub mod moves;
pub mod object;
pub mod object_set;
mod record;
pub mod release;
mod report;
pub mod restore;
mod selection;
mod settle;
mod side;
mod takeover;

pub use self::departure::{Destination, move_namespace};
pub use self::record::{is_leaving, refuse_if_moved};
pub use self::report::{Remains, TransferOutcome};
pub use self::side::MoveEndpoint;
pub use self::takeover::take_over;
