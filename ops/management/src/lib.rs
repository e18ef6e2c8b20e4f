//! What every operation starts from: the management cluster, the user, and the user's files.
//!
//! No crate under `ops/` prints. An operation returns a typed report, and reaches the user meanwhile through [`Ui`].

mod artifacts;
pub mod files;
pub mod input;
mod invocation;
pub mod names;
mod target;
pub mod text;
mod ui;

pub use self::artifacts::{ARTIFACTS_VARIABLE, ArtifactChoice};
pub use self::invocation::{Fallback, Invocation, KubeconfigSource};
pub use self::target::{Flags, Namespaced, Target};
pub use self::ui::{Frontend, Ui};
