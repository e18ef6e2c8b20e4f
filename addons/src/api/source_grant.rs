use kube::CustomResource;
use rudderpost_api::{apply, model};

const ACCOUNT: &str = r"^(\*|[a-z0-9][-a-z0-9]*:[a-z0-9][-a-z0-9.]*)$";
const URL: &str = r"^(https?://|oci://|ssh://([A-Za-z0-9_][A-Za-z0-9._-]*@)?)([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(/[A-Za-z0-9._~+%/-]*)?$";

/// Who may fetch, and from where.
#[apply(model)]
#[derive(CustomResource)]
#[kube(group = "addons.cluster.x-k8s.io", version = "v1beta2", kind = "AddonSourceGrant", namespaced)]
#[kube(derive = "Default", derive = "PartialEq")]
#[kube(doc = "Lets the Addons of some tenants in its namespace fetch from some URLs. An Addon with a \
    `serviceAccount` can fetch only from granted URLs.")]
#[kube(printcolumn(name = "Accounts", type_ = "string", json_path = ".spec.accounts"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
pub struct AddonSourceGrantSpec {
    /// The tenants' ServiceAccounts, each as `NAMESPACE:NAME`, or `*` for every tenant.
    #[serde_with(skip_apply)]
    #[schemars(length(min = 1, max = 256), inner(length(max = 317), pattern(ACCOUNT)))]
    pub accounts: Vec<String>,
    /// `https://`, `http://`, `ssh://` or `oci://` URLs, without wildcards. Each allows itself and the paths below it.
    #[serde_with(skip_apply)]
    #[schemars(length(min = 1, max = 256), inner(length(max = 2048), pattern(URL)))]
    pub urls: Vec<String>,
}

impl AddonSourceGrant {
    pub fn is_for(&self, account: &str) -> bool {
        self.spec.accounts.iter().any(|granted| granted == account || granted == "*")
    }
}
