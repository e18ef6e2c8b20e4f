//! A `WWW-Authenticate` header.

use reqwest::Url;

#[derive(Debug, PartialEq, Eq)]
pub enum Challenge {
    Basic,
    /// `realm` is the URL that hands out tokens.
    Bearer {
        realm: String,
        service: Option<String>,
    },
}

impl Challenge {
    /// Of all that a registry offers.
    pub fn strongest<'a>(headers: impl Iterator<Item = &'a str>) -> Option<Self> {
        headers.filter_map(Self::parse).max_by_key(|challenge| *challenge != Self::Basic)
    }

    /// Where to ask a `Bearer` challenge's server for a token that may pull from `repository`.
    pub fn token_url(mut realm: Url, service: Option<String>, repository: &str) -> Url {
        let scope = format!("repository:{repository}:pull");
        realm.query_pairs_mut().append_pair("scope", &scope).extend_pairs(service.map(|it| ("service", it)));
        realm
    }

    pub fn token_in(response: &[u8]) -> Option<String> {
        let json: serde_json::Value = serde_json::from_slice(response).ok()?;
        ["token", "access_token"].iter().find_map(|key| json[key].as_str().filter(|it| !it.is_empty())).map(Into::into)
    }

    fn parse(header: &str) -> Option<Self> {
        let (scheme, rest) = header.trim().split_once(' ').unwrap_or((header.trim(), ""));
        match scheme.to_ascii_lowercase().as_str() {
            "basic" => Some(Self::Basic),
            "bearer" => Some(Self::Bearer { realm: parameter(rest, "realm")?, service: parameter(rest, "service") }),
            _ => None,
        }
    }
}

/// From `a=1, b="2,3"`.
fn parameter(mut text: &str, wanted: &str) -> Option<String> {
    loop {
        let (name, rest) = text.split_once('=')?;
        let (value, rest) = match rest.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => rest.split_once(',').unwrap_or((rest, "")),
        };
        if name.trim_matches([',', ' ']).eq_ignore_ascii_case(wanted) {
            return Some(value.trim().to_owned());
        }
        text = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_come_in_any_order_quoted_or_not() {
        let bearer = |service: Option<&str>| {
            Some(Challenge::Bearer { realm: "https://a/token?x=1".into(), service: service.map(Into::into) })
        };
        for (header, expected) in [
            (r#"Bearer realm="https://a/token?x=1",service="r""#, bearer(Some("r"))),
            (r#"bearer scope="a:pull,realm=no", Service=r, realm="https://a/token?x=1""#, bearer(Some("r"))),
            (r#"Bearer realm="https://a/token?x=1""#, bearer(None)),
            (r#"Basic realm="Registry""#, Some(Challenge::Basic)),
            (r#"Bearer realm="open"#, None),
            ("Negotiate", None),
        ] {
            assert_eq!(Challenge::parse(header), expected, "{header}");
        }
    }
}
