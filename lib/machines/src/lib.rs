//! What every owner of Machines does alike: naming them, cloning their provider objects, and counting them.
//!
//! An owner creates the Machine first, and then its provider objects under the same name, with the Machine as their
//! controller. So the Machine is the whole record of the intent: after a crash or a timeout the owner creates whatever
//! the Machine still lacks, and nothing ever has to be undone.

pub mod approval;
mod clone;
mod counts;
pub mod edits;
pub mod forecast;
pub mod health;
pub mod local_data;
mod naming;
pub mod operations;
mod progress;
pub mod updates;

pub use clone::{child_metadata, clone_template, lacks_bootstrap_config, lacks_infrastructure};
pub use counts::{Counts, remediating, replica_conditions, rolling_out, sum_of_ready, sum_of_up_to_date, up_to_date};
pub use naming::{Naming, random_suffix, suffix};
pub use progress::is_progress;
