//! Applies an object so that the result is what `kubectl apply` or `helm upgrade` would give.
//!
//! Server-side apply alone falls short twice. It keeps a field that has left the source while the tool that installed
//! the object still owns it, so [`ownership`] takes the fields over first. And it refuses some changes that those tools
//! make, such as one that must clear a default, so [`merge`] makes those here.

mod fields;
mod merge;
mod ownership;
#[cfg(test)]
mod tests;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::api::{GetParams, Patch, PatchParams};
use kube::core::{Request, Status};
use kube::{Client, Error, Result};
use serde_json::{Value, json};

pub use self::ownership::{HELM_NAMESPACE, HELM_RELEASE, LAST_APPLIED, has_installer};

/// How often a write is repeated because a controller has changed the object since it was read.
const CONFLICTS: usize = 5;

pub struct Apply<'a> {
    pub client: &'a Client,
    /// For the object's kind and namespace.
    pub collection: Request,
    pub wanted: &'a Value,
    pub manager: &'a str,
    /// The source that the installer applied last, where the object's own annotation does not hold it.
    pub earlier: Option<&'a Value>,
    /// Fields, each as its keys, that stay even if an installer has brought them.
    pub spared: &'a [Vec<&'a str>],
    /// Helm lets the API server drop unknown fields; kubectl does not.
    pub allows_unknown_fields: bool,
}

/// Whether server-side apply could not fit the object into its schema, which the API server calls an error of its own.
pub fn is_schema_mismatch(status: &Status) -> bool {
    status.code == 500 && status.message.starts_with("failed to create typed")
}

/// Turns a Secret's `stringData` into `data`. Nobody would own that otherwise, so it could neither drift nor leave.
pub fn fold_string_data(object: &mut Value) {
    let is_text = |value: &Value| value.is_string() || value.is_null();
    let is_foldable = object["apiVersion"] == "v1"
        && object["kind"] == "Secret"
        && object["stringData"].as_object().is_some_and(|texts| texts.values().all(is_text))
        && (object["data"].is_null() || object["data"].is_object());
    let texts = object.as_object_mut().filter(|_| is_foldable).and_then(|fields| fields.remove("stringData"));
    for (key, text) in texts.iter().filter_map(Value::as_object).flatten() {
        object["data"][key] = json!(BASE64_STANDARD.encode(text.as_str().unwrap_or_default()));
    }
}

impl Apply<'_> {
    /// `live` needs only its metadata. Without it, nothing is taken over.
    pub async fn run(&self, live: Option<&Value>) -> Result<Value> {
        if let Some(live) = live {
            self.take_over(live).await?;
        }
        self.write(false).await
    }

    /// What [`Self::run`] would leave. `live` must be the whole object.
    pub async fn dry_run(&self, live: Option<&Value>) -> Result<Value> {
        // A dry run of the takeover would be forgotten before that of the apply.
        let loses_fields = |live: &&Value| {
            let without_removed = |entries: &[Value]| merge::without_removed(live, self.wanted, entries, self.manager);
            let taken_over = ownership::taken_over(self, live);
            taken_over.is_some_and(|entries| without_removed(&entries) != without_removed(fields::entries(live)))
        };
        match live.filter(loses_fields) {
            Some(_) => self.write_merged(true).await,
            None => self.write(true).await,
        }
    }

    /// Changes who owns the object's fields, and no field. What has left the source goes with the next apply.
    pub async fn take_over(&self, live: &Value) -> Result<()> {
        let mut reread = None;
        for attempt in 1.. {
            let live = reread.as_ref().unwrap_or(live);
            let Some(entries) = ownership::taken_over(self, live) else { break };
            let metadata = json!({"resourceVersion": live["metadata"]["resourceVersion"], "managedFields": entries});
            let params = PatchParams { field_manager: Some(self.manager.into()), ..Default::default() };
            let patch = Patch::Merge(json!({"metadata": metadata}));
            match self.send(self.collection.patch_metadata(self.name(), &params, &patch)).await {
                Err(Error::Api(status)) if status.code == 409 && attempt < CONFLICTS => {
                    reread = Some(self.read().await?.unwrap_or_default());
                }
                Err(Error::Api(status)) if status.is_not_found() => break,
                other => return other.map(drop),
            }
        }
        Ok(())
    }

    fn name(&self) -> &str {
        self.wanted["metadata"]["name"].as_str().unwrap_or_default()
    }

    async fn send(&self, request: Result<http::Request<Vec<u8>>, kube::core::request::Error>) -> Result<Value> {
        self.client.request(request.map_err(Error::BuildRequest)?).await
    }

    async fn read(&self) -> Result<Option<Value>> {
        match self.send(self.collection.get(self.name(), &GetParams::default())).await {
            Err(Error::Api(status)) if status.is_not_found() => Ok(None),
            other => other.map(Some),
        }
    }

    /// Forced, because the source is the user's latest word on the fields that it names.
    async fn server_side(&self, dry_run: bool) -> Result<Value> {
        let params = PatchParams { dry_run, ..PatchParams::apply(self.manager).force().validation_strict() };
        self.send(self.collection.patch(self.name(), &params, &Patch::Apply(self.wanted))).await
    }

    async fn write(&self, dry_run: bool) -> Result<Value> {
        let refusal = match self.server_side(dry_run).await {
            Err(Error::Api(status)) if status.code == 422 || is_schema_mismatch(&status) => status,
            other => return other,
        };
        match self.write_merged(dry_run).await {
            // An update makes us the owner only of what it has changed.
            Ok(merged) if refusal.code == 422 && !dry_run => Ok(self.server_side(false).await.unwrap_or(merged)),
            // The account may lack the verb, which is not what is wrong with the object.
            Err(Error::Api(status)) if status.is_forbidden() => Err(Error::Api(refusal)),
            other => other,
        }
    }

    async fn write_merged(&self, dry_run: bool) -> Result<Value> {
        let validation = if self.allows_unknown_fields { "Ignore" } else { "Strict" };
        let dry_run = if dry_run { "&dryRun=All" } else { "" };
        let (path, query) =
            (&self.collection.url_path, format!("fieldManager={}&fieldValidation={validation}{dry_run}", self.manager));
        let mut attempt = 0;
        loop {
            attempt += 1;
            let (request, body) = match self.read().await? {
                None => (http::Request::post(format!("{path}?{query}")), self.wanted.clone()),
                Some(live) => {
                    let entries = ownership::taken_over(self, &live).unwrap_or_else(|| fields::entries(&live).to_vec());
                    let merged = merge::three_way(&live, self.wanted, &entries, self.manager);
                    (http::Request::put(format!("{path}/{}?{query}", self.name())), merged)
                }
            };
            let request = request.header(http::header::CONTENT_TYPE, "application/json").body(body.to_string().into());
            match self.send(request.map_err(kube::core::request::Error::BuildRequest)).await {
                Err(Error::Api(status)) if status.code == 409 && attempt < CONFLICTS => {}
                other => return other,
            }
        }
    }
}
