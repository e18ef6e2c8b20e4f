//! Whether a set could create a Machine now. While it could not, nothing is taken down to be replaced either.

mod preflight;

use rudderpost_api::MetaExt;
use rudderpost_api::bootstrap::{KubeadmConfigSpec, KubeadmConfigTemplate};
use rudderpost_api::contract::ProviderObject;
use rudderpost_api::core::{Cluster, MachineSet, MachineSpec};
use rudderpost_api::meta::ObjectRef;
use rudderpost_kubeadm::compatibility;
use rudderpost_machines::Naming;
use rudderpost_machines::updates::INCOMPATIBLE_VERSION;
use rudderpost_runtime::{Blocker, Outcome, Result, View};

/// A Machine's two provider objects, or their templates, as far as they exist.
#[derive(Default)]
pub struct Providers {
    pub infrastructure: Option<ProviderObject>,
    pub config: Option<ProviderObject>,
}

impl Providers {
    pub async fn observe(spec: &MachineSpec, view: &View) -> Result<Self> {
        let config = optional(spec.bootstrap.config_ref.as_ref(), view).await?;
        Ok(Self { infrastructure: view.provider(&spec.infrastructure_ref).await?, config })
    }

    pub fn iter(&self) -> impl Iterator<Item = &ProviderObject> {
        self.config.iter().chain(&self.infrastructure)
    }
}

async fn optional(reference: Option<&ObjectRef>, view: &View) -> Result<Option<ProviderObject>> {
    match reference {
        Some(reference) => view.provider(reference).await,
        None => Ok(None),
    }
}

/// What Machines are made from.
#[derive(Default)]
pub struct Sources {
    pub templates: Providers,
    pub control_plane: Option<ProviderObject>,
    /// Why they cannot be read. That stops creation alone: a set with a mistyped kind must still be able to shrink.
    pub unreadable: Option<String>,
}

impl Sources {
    pub async fn observe(template: &MachineSpec, view: &View) -> Self {
        let read = async {
            let reference = view.cluster().and_then(|cluster| cluster.spec.control_plane_ref.clone());
            Ok((Providers::observe(template, view).await?, optional(reference.as_ref(), view).await?))
        };
        match read.await as Result<_> {
            Ok((templates, control_plane)) => Self { templates, control_plane, unreadable: None },
            Err(error) => Self { unreadable: Some(error.to_string()), ..Default::default() },
        }
    }

    /// How to name the set's Machines, or why it can create none.
    pub fn check(&self, set: &MachineSet, cluster: &Cluster) -> Result<Naming, Outcome> {
        let wait = |reason, message| Err(Outcome::waiting(reason, message));
        let stall = |reason, message| Outcome::stalled(reason, message);
        let MachineSpec { infrastructure_ref, bootstrap, .. } = &set.spec.template.spec;
        let needed = [
            (Some(infrastructure_ref), &self.templates.infrastructure),
            (bootstrap.config_ref.as_ref(), &self.templates.config),
        ];
        for (reference, found) in needed.into_iter().filter_map(|(reference, found)| Some((reference?, found))) {
            if !reference.kind.ends_with("Template") {
                let kind = &reference.kind;
                let message =
                    format!("spec.template refers to {reference}, which is not a template. Refer to a {kind}Template");
                return Err(stall("NotATemplate", message));
            }
            if let Some(cause) = &self.unreadable {
                return wait("TemplateUnreadable", format!("No Machine can be created: {cause}"));
            }
            if found.is_none() {
                let message = format!(
                    "Machines are made from {reference}, which does not exist. Create it, or correct the reference"
                );
                return wait("TemplateNotFound", message);
            }
        }
        let naming = Naming::new(set.spec.machine_naming.as_ref(), ".machineSet.name", set.name(), cluster.name())
            .map_err(|message| stall("InvalidMachineNaming", message))?;
        self.check_kubelet_flags(set).map_err(|message| stall(INCOMPATIBLE_VERSION, message))?;
        preflight::check(set, self).map(|()| naming)
    }

    fn check_kubelet_flags(&self, set: &MachineSet) -> Result<(), String> {
        let template = self.templates.config.as_ref().filter(|it| it.reference().is::<KubeadmConfigTemplate>());
        let Some((template, version)) = template.zip(set.spec.template.spec.version.as_ref()) else { return Ok(()) };
        let join_configuration = template.field("/spec/template/spec/joinConfiguration");
        compatibility::check_settings(&KubeadmConfigSpec { join_configuration, ..Default::default() }, None, version)
            .map_err(|cause| format!("No Machine can run {version}: in {}, {cause}", template.reference()))
    }
}

/// Why `set` could create no Machine from these templates now, for a command that has read them itself.
pub fn creation_blocker(
    set: &MachineSet,
    cluster: &Cluster,
    infrastructure: ProviderObject,
    config: Option<ProviderObject>,
    control_plane: Option<ProviderObject>,
) -> Option<Blocker> {
    let templates = Providers { infrastructure: Some(infrastructure), config };
    Sources { templates, control_plane, unreadable: None }.check(set, cluster).err()?.blocker().cloned()
}
