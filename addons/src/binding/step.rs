//! What one pass can do in the workload cluster.

use crate::manifest::Object;
use crate::remote::Address;
use crate::remote::inventory::Inventory;

pub enum Action {
    Step(Step),
    /// What has failed no longer needs doing.
    ForgetFailedStep,
}

/// Numbers are indices into `ActualState::items`.
pub enum Step {
    WriteInventory(Box<Inventory>),
    /// Counts as a failure, so that it is not repeated at once.
    RenderAgain,
    ApplyCrds(Vec<usize>),
    CreateNamespace(String),
    StartHook(Address, Object),
    FinishHook,
    Apply(Vec<usize>),
    /// So that `helm uninstall` cannot delete what the Addon has.
    RetireReleases,
    /// Each with the object as it was seen.
    Delete(Vec<(Address, Object)>),
    DeleteInventory,
}
