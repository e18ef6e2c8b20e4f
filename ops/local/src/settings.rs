//! What the user chooses for the local manager. `run.json` and `service.json` store it.

use rudderpost_ops_providers::Provider;
use serde::{Deserialize, Serialize};

pub const DEFAULT_VERBOSITY: u8 = 2;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub no_manager: bool,
    /// Empty for the default ones.
    pub controllers: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verbosity: Option<u8>,
}

impl Settings {
    /// So that the same choice, spelled differently, restarts nothing.
    pub fn normalized(mut self) -> Self {
        self.controllers.sort();
        self.controllers.dedup();
        self.verbosity = self.verbosity.filter(|level| *level != DEFAULT_VERBOSITY);
        self
    }

    /// The flags that the supervisor and the manager take alike.
    pub fn manager_flags(&self) -> Vec<String> {
        let controllers =
            (!self.controllers.is_empty()).then(|| format!("--controllers={}", self.controllers.join(",")));
        controllers.into_iter().chain(self.verbosity.map(|level| format!("--v={level}"))).collect()
    }

    pub fn runs(&self, provider: Provider) -> bool {
        !self.no_manager
            && (self.controllers.iter().any(|name| name == provider.name)
                || (self.controllers.is_empty() && provider.is_default))
    }

    /// The same, with these providers beside whatever runs.
    pub fn with(mut self, providers: &[Provider]) -> Self {
        if self.controllers.is_empty() && !providers.is_empty() {
            self.controllers = Provider::defaults().map(|it| it.name.to_owned()).collect();
        }
        self.controllers.extend(providers.iter().map(|provider| provider.name.into()));
        self.normalized()
    }
}
