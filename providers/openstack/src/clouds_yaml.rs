//! The part of `clouds.yaml` that identifies the account.

use rudderpost_vm::{Credentials, Result};
use serde_json::{Value, json};

const KEY: &str = "clouds.yaml";
const MAX_BYTES: usize = 256 << 10;

pub struct Account {
    pub auth_url: String,
    /// The body of the request for a token.
    pub request: Value,
    pub region: Option<String>,
    pub interface: String,
}

pub fn read(credentials: &Credentials, cloud: Option<&str>) -> Result<Account> {
    parse(credentials.text(KEY)?, cloud).map_err(|cause| credentials.invalid(&format!("has a {KEY} that {cause}")))
}

/// Errors quote no value.
fn parse(text: &str, cloud: Option<&str>) -> Result<Account, String> {
    if text.len() > MAX_BYTES {
        return Err("is larger than 256 KiB".into());
    }
    let document: Value = serde_saphyr::from_str(text).map_err(|error| match error.location() {
        Some(place) => format!("is not valid YAML on line {}", place.line()),
        None => "is not valid YAML".into(),
    })?;
    let clouds = document["clouds"].as_object().filter(|all| !all.is_empty()).ok_or("has no entry in clouds")?;
    let entry = match cloud {
        Some(name) => clouds.get(name).ok_or(format!("lacks the cloud {name} from spec.cloudName"))?,
        None => clouds.values().next().filter(|_| clouds.len() == 1).ok_or("has several clouds; set spec.cloudName")?,
    };
    if entry["verify"] == false || entry["insecure"] == true {
        return Err(
            "turns TLS verification off, which is not supported; use caBundle or certificateSHA256 instead".into()
        );
    }
    let is_unsupported =
        |key: &&String| key.ends_with("_endpoint_override") || ["cert", "profile"].contains(&key.as_str());
    if let Some(key) = entry.as_object().into_iter().flat_map(|entry| entry.keys()).find(is_unsupported) {
        return Err(format!("has {key}, which is not supported"));
    }
    let auth = Auth(&entry["auth"]);
    let request = match (entry["auth_type"].as_str(), auth.0.get("application_credential_secret")) {
        (Some("v3applicationcredential"), _) | (None, Some(_)) => auth.application_credential()?,
        (None | Some("password" | "v3password"), _) => auth.password()?,
        _ => return Err("has an auth_type other than password and v3applicationcredential".into()),
    };
    let interface = entry["interface"].as_str().or(entry["endpoint_type"].as_str()).unwrap_or("public");
    Ok(Account {
        auth_url: auth.required("auth_url")?.into(),
        request: json!({"auth": request}),
        region: entry["region_name"].as_str().filter(|name| !name.is_empty()).map(Into::into),
        interface: interface.trim_end_matches("URL").into(),
    })
}

struct Auth<'a>(&'a Value);

impl Auth<'_> {
    /// A number would have lost its leading zeros.
    fn text(&self, key: &str) -> Result<Option<&str>, String> {
        match &self.0[key] {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.as_str()).filter(|text| !text.is_empty())),
            _ => Err(format!("has an auth.{key} that is not a string; put it in quotes")),
        }
    }

    fn required(&self, key: &str) -> Result<&str, String> {
        self.text(key)?.ok_or(format!("has no auth.{key}"))
    }

    /// A user or a project, by its ID or by its name and domain.
    fn named(&self, kind: &str, name_key: &str) -> Result<Value, String> {
        if let Some(id) = self.text(&format!("{kind}_id"))? {
            return Ok(json!({"id": id}));
        }
        let name = self.required(name_key)?;
        for prefix in [&format!("{kind}_domain"), "domain", "default_domain"] {
            for field in ["id", "name"] {
                if let Some(value) = self.text(&format!("{prefix}_{field}"))? {
                    return Ok(json!({"name": name, "domain": {field: value}}));
                }
            }
        }
        Ok(json!({"name": name, "domain": {"id": "default"}}))
    }

    fn password(&self) -> Result<Value, String> {
        let mut user = self.named("user", "username")?;
        user["password"] = json!(self.required("password")?);
        let identity = json!({"methods": ["password"], "password": {"user": user}});
        Ok(json!({"identity": identity, "scope": {"project": self.named("project", "project_name")?}}))
    }

    fn application_credential(&self) -> Result<Value, String> {
        let mut credential = match self.text("application_credential_name")? {
            Some(name) if self.0.get("application_credential_id").is_none() => {
                json!({"name": name, "user": self.named("user", "username")?})
            }
            _ => json!({"id": self.required("application_credential_id")?}),
        };
        credential["secret"] = json!(self.required("application_credential_secret")?);
        Ok(json!({"identity": {"methods": ["application_credential"], "application_credential": credential}}))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(auth: &str, more: &str) -> String {
        format!("clouds:\n  a:\n    auth: {{auth_url: 'https://k', {auth}}}\n    {more}\n")
    }

    #[test]
    fn names_are_looked_for_in_their_own_domains() {
        let auth = "username: me, password: p, project_name: x, user_domain_name: ldap, domain_id: d";
        let account = parse(&file(auth, "endpoint_type: internalURL"), None).unwrap();
        let (auth, interface) = (&account.request["auth"], account.interface);
        assert_eq!(
            auth["identity"]["password"]["user"],
            json!({"name": "me", "password": "p", "domain": {"name": "ldap"}})
        );
        assert_eq!(
            (&auth["scope"], &*interface),
            (&json!({"project": {"name": "x", "domain": {"id": "d"}}}), "internal")
        );
    }

    #[test]
    fn a_refusal_names_the_key_and_never_a_value() {
        let good = "application_credential_id: i, application_credential_secret: hunter2";
        assert!(parse(&file(good, ""), Some("a")).is_ok());
        for (text, cause) in [
            (file(good, "verify: false"), "verification off"),
            (file(good, "compute_endpoint_override: x"), "compute_endpoint_override"),
            (file(good, "auth_type: v3oidcpassword"), "auth_type"),
            (file(good, "") + "  b: {}\n", "several clouds"),
            (file("username: me, password: hunter2", ""), "no auth.project_name"),
            (file("username: me, password: 0123", ""), "in quotes"),
            (file("password: 'hunter2", ""), "not valid YAML"),
        ] {
            let detail = parse(&text, None).err().unwrap();
            assert!(detail.contains(cause) && !detail.contains("hunter2"), "{detail}");
        }
    }
}
