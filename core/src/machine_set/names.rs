//! The names of a set's next Machines. They look random but follow from a counter, so that a creation which is still on
//! its way when the manager dies is not made a second time under another name.

use rudderpost_api::annotations::NEXT_MACHINE;
use rudderpost_api::core::{Machine, MachineSet};
use rudderpost_api::{MetaExt, labels};
use rudderpost_machines::{Naming, suffix};
use rudderpost_runtime::{Result, View};

#[derive(Default)]
pub struct Names {
    /// The counter, moved past the names that have been used.
    pub next: u32,
    pub free: Vec<String>,
}

impl Names {
    pub async fn observe(set: &MachineSet, naming: &Naming, wanted: usize, view: &View) -> Result<Self> {
        let first = set.annotation(NEXT_MACHINE).and_then(|text| text.parse().ok()).unwrap_or(0_u32);
        let (mut names, mut number) = (Self { next: first, free: Vec::new() }, first);
        while names.free.len() < wanted.max(1) {
            let uid = set.metadata.uid.as_deref().unwrap_or_default();
            let name = naming.name(&suffix(labels::fnv1a(format!("{number} {uid}").as_bytes())));
            number = number.wrapping_add(1);
            if view.get::<Machine>(&name).await?.is_none() && !names.free.contains(&name) {
                names.free.push(name);
            } else if names.free.is_empty() {
                names.next = number;
            }
        }
        names.free.truncate(wanted);
        Ok(names)
    }
}
