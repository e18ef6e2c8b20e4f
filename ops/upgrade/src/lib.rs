//! Upgrades Kubernetes on one cluster or on many. The commands only check and order it; a controller carries it out.
//!
//! ```text
//! choose --> check each cluster --> create a FleetUpgrade --> follow
//! ```

mod artifacts;
mod order;
mod survey;
mod workload;

pub use self::order::{Control, control, follow, open_upgrade, start};
pub use self::survey::{Check, Choice, ClusterSurvey, Finding, Request, Survey, survey};
