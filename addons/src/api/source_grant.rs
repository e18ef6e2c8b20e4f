use rudderpost_api::{apply, kind};

const ACCOUNT: &str = r"^(\*|[a-z0-9][-a-z0-9]*:[a-z0-9][-a-z0-9.]*)$";
const URL: &str = r"^(https?://|oci://|ssh://([A-Za-z0-9_][A-Za-z0-9._-]*@)?)([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?(/[A-Za-z0-9._~+%/-]*)?$";

/// Who may fetch, and from where.
#[apply(kind)]
#[columns(text("Accounts", ".spec.accounts"), AGE)]
#[kube(group = "addons.cluster.x-k8s.io", kind = "AddonSourceGrant")]
#[kube(doc = "Lets the Addons of some tenants in its namespace fetch from some URLs. An Addon with a \
    `serviceAccount` can fetch only from granted URLs.")]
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
