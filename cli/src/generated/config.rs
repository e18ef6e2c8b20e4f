//! The manifests under `config/`.

use rudderpost_api::{API_VERSION, MetaExt};
use rudderpost_ops_install as install;
use rudderpost_ops_install::manager::ManagerDeployment;
use rudderpost_ops_install::{NAMESPACE, RELEASE, Settings, inventory, manager, policies, roles};
use rudderpost_ops_providers::Provider;
use serde_json::{Value, json};

use super::yaml;

/// No registry has this name, so an overlay that forgets to replace it pulls nobody else's image.
const IMAGE: &str = "rudderpost.invalid/rudderpost";
/// Every release series so far. clusterctl looks up the installed one too, so none may ever go.
const SERIES: [(u64, u64); 1] = [(0, 1)];

pub fn files() -> Vec<(String, String)> {
    let settings = Settings { image: format!("{IMAGE}:{RELEASE}"), ..Default::default() };
    let mut files: Vec<_> =
        settings.crds().iter().map(|crd| (format!("crd/{}.yaml", crd.name()), yaml(&[crd]))).collect();
    files.push(("policy/policies.yaml".into(), yaml(&policies::all())));
    let role = |provider: Provider| (format!("rbac/{}.yaml", provider.name), yaml(&roles::of_provider(provider)));
    files.extend(settings.providers().into_iter().map(role));
    files.push(("rbac/people.yaml".into(), yaml(&roles::for_people())));
    files.push(("manager/manager.yaml".into(), yaml(&manager::all(&settings).unwrap())));
    let entries: Vec<_> =
        settings.providers().into_iter().filter_map(inventory::of_provider).map(|entry| entry.0).collect();
    files.push(("manager/inventory.yaml".into(), yaml(&[&[json!(inventory::crd())], &entries[..]].concat())));

    let resources: Vec<_> = files.iter().map(|(path, _)| path).collect();
    let kustomization =
        json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources});
    files.push(("kustomization.yaml".into(), yaml(&[kustomization])));
    files.extend(Provider::optional().map(role));
    files.push(("clusterctl/infrastructure-components.yaml".into(), yaml(&ssh_components())));
    let series = SERIES.map(|(major, minor)| json!({"major": major, "minor": minor, "contract": API_VERSION}));
    let metadata = json!({"apiVersion": inventory::API_VERSION, "kind": "Metadata", "releaseSeries": series});
    files.push(("clusterctl/metadata.yaml".into(), yaml(&[metadata])));
    files.into_iter().map(|(path, text)| (format!("config/{path}"), text)).collect()
}

/// clusterctl moves every Role into the provider's namespace, so a ClusterRole grants the Lease. It deletes only those
/// cluster-wide objects whose names start with that namespace.
fn ssh_components() -> Vec<Value> {
    let (provider, process) =
        (Provider::DEFAULT_INFRASTRUCTURE, ManagerDeployment(&[Provider::DEFAULT_INFRASTRUCTURE]));
    let role = roles::cluster_role(
        provider,
        &format!("{NAMESPACE}-ssh"),
        &[(provider.rules)(), roles::lease_rules(provider)].concat(),
    );
    let binding = roles::binding(provider, &role, &process.name());
    let deployment = process.deployment(&Settings { image: "${RUDDERPOST_IMAGE}".into(), ..Default::default() });
    let mut all = vec![manager::namespace(provider, false).0];
    all.extend(install::with_release_marks(provider.labelled_crds()).iter().map(|crd| json!(crd)));
    all.extend([process.account(), role, binding, deployment].map(|component| component.0));
    let policy = install::policies::fixed_templates(&format!("{NAMESPACE}-ssh-templates"), [provider].into_iter());
    all.extend(policy.map(|component| install::component::Component::of(provider, component.0).0));
    // They are clusterctl's to change and delete.
    for object in &mut all {
        object["metadata"]["labels"].as_object_mut().unwrap().remove(rudderpost_crds::OWNER);
    }
    all
}

#[test]
fn clusterctl_finds_this_release_and_only_the_image_to_fill_in() {
    let version = semver::Version::parse(env!("CARGO_PKG_VERSION")).unwrap();
    assert!(SERIES.contains(&(version.major, version.minor)), "add this release's series to SERIES");
    let text = yaml(&ssh_components());
    assert_eq!((text.matches("${").count(), text.matches("$$").count()), (1, 0));
}
