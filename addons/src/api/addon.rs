use rudderpost_api::core::Cluster;
use rudderpost_api::meta::{DNS_SUBDOMAIN, KIND};
use rudderpost_api::rollout::Rollout;
use rudderpost_api::selector::LabelSelector;
use rudderpost_api::{Condition, MetaExt, apply, choice, kind, model, status};
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value};

use super::{ADMINISTRATOR, DNS_LABEL, NETWORK};

/// What to deliver, and to which clusters.
#[apply(kind)]
#[columns(
    integer("Ready", ".status.readyClusters"),
    integer("Clusters", ".status.clusters"),
    text("Revision", ".status.revision"),
    AGE
)]
#[kube(group = "addons.cluster.x-k8s.io", kind = "Addon", status = "AddonStatus")]
#[kube(doc = "Plain YAML, a kustomize folder or a Helm chart, kept applied in the Clusters of its namespace that it \
    selects.")]
#[kube(validation = Rule::new("size(self.metadata.name) <= 63 && !self.metadata.name.contains('.')")
    .message("give the Addon a name of at most 63 characters, without dots"))]
#[x_kube(validation = Rule::new("!has(self.serviceAccount) || has(self.__namespace__)")
    .message("serviceAccount requires namespace, the namespace that holds the ServiceAccount; set namespace too"))]
pub struct AddonSpec {
    /// Selects Clusters by their labels. `{}` selects every Cluster in the namespace.
    #[serde_with(skip_apply)]
    #[schemars(required)]
    pub cluster_selector: Option<LabelSelector>,
    /// Where the objects come from.
    pub source: Source,
    /// The namespace of a chart's release, and of objects that name none. The default is `default`. Without
    /// `serviceAccount` it is created if it is missing.
    #[schemars(length(min = 1, max = 63), pattern(DNS_LABEL))]
    pub namespace: Option<String>,
    /// The ServiceAccount, in `namespace` of each workload cluster, that is impersonated to read, apply and prune. Only
    /// administrators may omit it; the Addon then runs as cluster-admin, and needs no AddonSourceGrant for its source.
    #[schemars(length(min = 1, max = 253), pattern(DNS_SUBDOMAIN))]
    pub service_account: Option<String>,
    /// Addons that must be Ready in a cluster, at their current revision, before a new revision of this Addon is
    /// applied.
    #[schemars(length(max = 32), inner(length(min = 1, max = 63), pattern(DNS_LABEL)))]
    pub depends_on: Vec<String>,
    /// A chart's `.Release.Name`. The default is the Addon's name. A Helm release of that name is taken over.
    #[schemars(length(min = 1, max = 53), pattern(DNS_LABEL))]
    pub release_name: Option<String>,
    /// Values for a chart or for `substitute`. They override those of `valuesFrom`, and may hold `{{ cluster.name }}`
    /// and the like.
    #[schemars(schema_with = "any_mapping")]
    pub values: Option<Map<String, Value>>,
    /// Values files in ConfigMaps or Secrets. A later file overrides an earlier one.
    #[schemars(length(max = 16))]
    pub values_from: Vec<ValuesFrom>,
    /// Substitutes `{{ cluster.… }}` and `{{ values.… }}` in the objects' string fields. Not allowed for charts.
    pub substitute: Option<bool>,
    /// Fields that are set when their object is created, and then left to other controllers and users.
    #[schemars(length(max = 64))]
    pub ignore: Vec<Ignore>,
    /// Custom health rules, which replace the built-in rules for the kinds that they name.
    #[schemars(length(max = 32))]
    pub health_check_exprs: Vec<HealthRule>,
    /// Rolls a new revision out in waves. If unset, all clusters get the revision at once.
    pub rollout: Option<Rollout>,
    /// How many seconds a cluster may be Progressing before it is Stalled. The default is 600.
    #[schemars(range(min = 1, max = 86400))]
    pub progress_deadline_seconds: Option<i32>,
    /// The seconds between polls of Git for a new commit, and between checks for drift. The default is 60.
    #[schemars(range(min = 1, max = 600))]
    pub interval_seconds: Option<i32>,
    /// The seconds before an object that was removed from the source is pruned, so that another Addon can take it over.
    /// The default is 60.
    #[schemars(range(min = 0, max = 604_800))]
    pub prune_grace_seconds: Option<i32>,
    /// The CRDs, Namespaces, volumes and owners of volumes that may be pruned, as named in an AddonBinding's
    /// `status.leftovers`; and the workloads of a Pod network that a different Pod network may replace.
    #[schemars(length(max = 256), inner(length(min = 1, max = 512)))]
    pub approved_deletions: Vec<String>,
    /// Lets a chart replace CRDs that a later version of the chart has installed.
    #[serde(rename = "allowCRDDowngrade")]
    pub allow_crd_downgrade: Option<bool>,
    /// What becomes of the objects when the Addon is deleted or no longer selects their cluster: `Orphan`, the
    /// default, leaves them, and `Delete` prunes them.
    pub on_removal: Option<OnRemoval>,
    /// Stops all applying and pruning.
    pub suspend: Option<bool>,
}

fn any_mapping(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// The source of an Addon's objects. Set exactly one field.
#[apply(model)]
#[x_kube(validation = Rule::new("[has(self.git), has(self.helm), has(self.configMap), has(self.secret)].filter(it, it).size() == 1")
    .message("set exactly one of git, helm, configMap and secret"))]
pub struct Source {
    /// A file or folder in a Git repository.
    pub git: Option<GitSource>,
    /// A chart in a Helm repository or an OCI registry.
    pub helm: Option<HelmSource>,
    /// A ConfigMap whose values are YAML documents.
    pub config_map: Option<NameTemplate>,
    /// A Secret of the type `addons.cluster.x-k8s.io/addon` whose values are YAML documents.
    pub secret: Option<NameTemplate>,
}

/// A place in a Git repository.
#[apply(model)]
pub struct GitSource {
    /// Such as `https://git.example.com/fleet.git` or `ssh://git@git.example.com/fleet.git`.
    #[schemars(length(min = 1, max = 2048))]
    #[x_kube(validation = Rule::new("self.matches('^(https?://|ssh://([A-Za-z0-9_][A-Za-z0-9._-]*@)?)[A-Za-z0-9[][^@/ ]*(/[^ ]*)?$')")
        .message("give an https://, http:// or ssh:// URL without a password; credentials go into the Secret of \
            credentialsRef"))]
    pub url: String,
    /// A branch, a tag, or a commit's full hash. The default is the repository's default branch.
    #[serde(rename = "ref")]
    #[schemars(length(min = 1, max = 255), pattern(r"^[A-Za-z0-9_][A-Za-z0-9_./+@-]*$"))]
    pub ref_: Option<String>,
    /// A folder with a `kustomization.yaml` or a `Chart.yaml`, or else a file or folder of plain YAML. It may hold
    /// `{{ cluster.name }}` and the like. The default is the repository's root.
    #[schemars(length(min = 1, max = 1024))]
    pub path: Option<String>,
    /// A Secret with `username` and `password`, or `ssh-privatekey` and `known_hosts`; `ca.crt` for a private CA.
    pub credentials_ref: Option<SecretName>,
}

/// One version of a chart.
#[apply(model)]
pub struct HelmSource {
    /// The `https://` or `http://` URL that holds `index.yaml`, or the `oci://` path that holds the chart.
    #[schemars(length(min = 1, max = 2048))]
    #[x_kube(validation = Rule::new("self.matches('^(https?|oci)://[A-Za-z0-9[][^@/ ]*(/[^ ]*)?$')")
        .message("give an https://, http:// or oci:// URL without a password; credentials go into the Secret of \
            credentialsRef"))]
    pub repository: String,
    /// The chart's name.
    #[schemars(length(min = 1, max = 253), pattern(r"^[A-Za-z0-9][A-Za-z0-9._-]*$"))]
    pub chart: String,
    /// One exact version. The content of a version is assumed never to change.
    #[schemars(length(min = 1, max = 128))]
    #[x_kube(validation = Rule::new("self.matches('^v?[0-9]+[.][0-9]+[.][0-9]+([-+][0-9A-Za-z.+-]+)?$')")
        .message("give one exact version, such as 1.2.3; ranges are not supported"))]
    pub version: String,
    /// A Secret with `username` and `password`; `ca.crt` for a private CA.
    pub credentials_ref: Option<SecretName>,
}

/// A Secret of the type `addons.cluster.x-k8s.io/addon`.
#[apply(model)]
pub struct SecretName {
    /// The Secret's name, in the Addon's namespace.
    #[schemars(length(min = 1, max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
}

/// An object in the Addon's namespace.
#[apply(model)]
pub struct NameTemplate {
    /// The object's name, which may hold `{{ cluster.name }}` and the like.
    #[schemars(length(min = 1, max = 512))]
    pub name: String,
}

/// One YAML file of values.
#[apply(model)]
#[x_kube(validation = Rule::new("has(self.configMap) != has(self.secret)").message("set either configMap or secret"))]
pub struct ValuesFrom {
    /// The ConfigMap that holds the file.
    pub config_map: Option<NameTemplate>,
    /// The Secret that holds the file, of the type `addons.cluster.x-k8s.io/addon`.
    pub secret: Option<NameTemplate>,
    /// The file's key in the ConfigMap or Secret. The default is `values.yaml`.
    #[schemars(length(min = 1, max = 253))]
    pub key: Option<String>,
    /// Whether the ConfigMap or Secret may be missing.
    pub optional: Option<bool>,
}

/// Fields that drift correction leaves alone.
#[apply(model)]
pub struct Ignore {
    /// The objects' kind.
    #[schemars(length(min = 1, max = 63), pattern(KIND))]
    pub kind: String,
    /// The objects' name. If unset, any name matches.
    #[schemars(length(min = 1, max = 253))]
    pub name: Option<String>,
    /// The objects' namespace. If unset, any namespace matches.
    #[schemars(length(min = 1, max = 63))]
    pub namespace: Option<String>,
    /// JSON pointers, such as `/spec/replicas`.
    #[serde_with(skip_apply)]
    #[schemars(length(min = 1, max = 32), inner(length(min = 2, max = 512), pattern("^/")))]
    pub paths: Vec<String>,
}

/// CEL expressions that see an object's top-level fields, such as `status`. They are tried in the order `inProgress`,
/// `failed`, `current`, and the first that is true decides. If none is, the object is in progress.
#[apply(model)]
pub struct HealthRule {
    /// The objects' API version. Only its group counts.
    #[schemars(length(min = 1, max = 317))]
    pub api_version: String,
    /// The objects' kind. If unset, every kind of that group that has no rule of its own.
    #[schemars(length(min = 1, max = 63), pattern(KIND))]
    pub kind: Option<String>,
    /// True once the object is healthy.
    #[schemars(length(min = 1, max = 1024))]
    pub current: String,
    /// True while the object is still progressing.
    #[schemars(length(min = 1, max = 1024))]
    pub in_progress: Option<String>,
    /// True if the object will not recover by itself.
    #[schemars(length(min = 1, max = 1024))]
    pub failed: Option<String>,
}

#[apply(choice)]
pub enum OnRemoval {
    #[default]
    Orphan,
    Delete,
}

/// What the controller last observed. Each cluster's own state is in its AddonBinding.
#[apply(status)]
pub struct AddonStatus {
    /// `Ready` is True while every selected cluster is Ready; `Waiting` or `Stalled` says why one is not.
    pub conditions: Vec<Condition>,
    /// The revision that the clusters should have, if it is the same for all.
    pub revision: Option<String>,
    /// How many Clusters the Addon selects.
    pub clusters: Option<i32>,
    /// How many selected Clusters are Ready at their desired revision.
    pub ready_clusters: Option<i32>,
    /// The Cluster that blocks the rollout to the other Clusters.
    pub rollout_waits_for: Option<String>,
}

impl Addon {
    pub fn selects(&self, cluster: &Cluster) -> bool {
        self.spec.cluster_selector.as_ref().is_some_and(|selector| selector.selects(cluster))
    }

    pub fn is_network(&self) -> bool {
        self.label(NETWORK).is_some()
    }
}

impl HelmSource {
    /// What a grant must cover. In a registry, each chart has a path of its own.
    pub fn location(&self) -> String {
        let repository = self.repository.trim_end_matches('/');
        if repository.starts_with("oci://") { format!("{repository}/{}", self.chart) } else { repository.into() }
    }
}

impl AddonSpec {
    pub fn target_namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }

    /// `NAMESPACE:NAME`, or [`ADMINISTRATOR`].
    pub fn account(&self) -> String {
        let of_tenant = self.service_account.as_ref().map(|name| format!("{}:{name}", self.target_namespace()));
        of_tenant.unwrap_or_else(|| ADMINISTRATOR.into())
    }

    pub fn interval(&self) -> jiff::SignedDuration {
        jiff::SignedDuration::from_secs(self.interval_seconds.unwrap_or(60).into())
    }
}
