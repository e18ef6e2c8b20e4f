//! What a cloud's client logs in with.

use k8s_openapi::api::core::v1::Secret;
use rudderpost_api::MetaExt;
use rudderpost_runtime::secret_text;

use crate::api::CloudAccess;
use crate::http::Http;
use crate::{Cause, Fault, Result};

/// The Secret that a cluster names, and the certificates that it trusts.
pub struct Credentials<'a> {
    pub(crate) cloud: &'static str,
    pub(crate) secret: &'a Secret,
    pub(crate) access: &'a CloudAccess,
}

impl Credentials<'_> {
    pub fn text(&self, key: &str) -> Result<&str> {
        secret_text(self.secret, key).ok_or_else(|| self.invalid(&format!("has no UTF-8 text in the key {key}")))
    }

    /// `what` must not quote the Secret.
    pub fn invalid(&self, what: &str) -> Fault {
        Fault::new(Cause::InvalidCredentials, format!("Secret {} {what}", self.secret.name()))
    }

    /// `secret_fields` are the fields and elements that hold credentials or bootstrap data, in requests or answers.
    pub fn http(&self, secret_fields: &'static [&'static str]) -> Result<Http> {
        let authorities = self.access.ca_bundle.as_deref().or(secret_text(self.secret, "cacert"));
        Http::new(self.cloud, secret_fields, authorities, self.access.certificate_sha256.as_deref())
    }
}
