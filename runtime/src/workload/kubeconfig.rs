//! From a cluster's kubeconfig Secret to a client configuration.

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use rudderpost_api::annotations;

/// All that a connection is made from. When it changes, the connection is made again.
#[derive(Clone, PartialEq)]
pub struct Credentials {
    pub secret_name: String,
    pub kubeconfig: Vec<u8>,
    pub proxy: Option<String>,
}

impl Credentials {
    /// The error quotes nothing from the kubeconfig or the proxy's URL: both may hold secrets.
    pub async fn config(&self) -> Result<Config, String> {
        let unusable = |why: &str| format!("the kubeconfig in Secret {} {why}", self.secret_name);
        let text = std::str::from_utf8(&self.kubeconfig).ok();
        let file = text.and_then(|text| Kubeconfig::from_yaml(text).ok()).ok_or_else(|| unusable("is not valid"))?;
        if let Some(field) = field_that_reaches_the_manager(&file) {
            return Err(unusable(&format!("uses {field}, which is refused; embed a client certificate or a token")));
        }
        let names_a_proxy =
            file.clusters.iter().filter_map(|named| named.cluster.as_ref()).any(|c| c.proxy_url.is_some());
        let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
        let mut config = config.map_err(|_| unusable("has no usable current-context"))?;
        if let Some(proxy) = &self.proxy {
            let url = proxy.parse::<http::Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "socks5")));
            let advice =
                || format!("the Cluster's {} annotation must be an http:// or socks5:// URL", annotations::PROXY_URL);
            config.proxy_url = Some(url.ok_or_else(advice)?);
        } else if !names_a_proxy {
            // HTTPS_PROXY is there for downloads; a proxy to the internet cannot reach the user's own hosts.
            config.proxy_url = None;
        }
        Ok(config)
    }
}

/// Whoever writes the Secret must not be able to run programs as the manager, or make it send its own files.
fn field_that_reaches_the_manager(file: &Kubeconfig) -> Option<&'static str> {
    let users = file.auth_infos.iter().filter_map(|named| named.auth_info.as_ref()).flat_map(|user| {
        [
            ("exec", user.exec.is_some()),
            ("auth-provider", user.auth_provider.is_some()),
            ("tokenFile", user.token_file.is_some()),
            ("client-certificate", user.client_certificate.is_some()),
            ("client-key", user.client_key.is_some()),
        ]
    });
    let clusters = file.clusters.iter().filter_map(|named| named.cluster.as_ref());
    let authorities = clusters.map(|cluster| ("certificate-authority", cluster.certificate_authority.is_some()));
    users.chain(authorities).find_map(|(field, used)| used.then_some(field))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn credentials(user: &str, proxy: Option<&str>) -> Credentials {
        let kubeconfig = format!(
            "current-context: c\nclusters: [{{name: c, cluster: {{server: 'https://127.0.0.1:1'}}}}]\n\
             contexts: [{{name: c, context: {{cluster: c, user: c}}}}]\nusers: [{{name: c, user: {{{user}}}}}]"
        );
        Credentials { secret_name: "a-kubeconfig".into(), kubeconfig: kubeconfig.into(), proxy: proxy.map(Into::into) }
    }

    #[tokio::test]
    async fn refuses_credentials_that_run_programs_or_read_files() {
        for (user, field) in [("exec: {command: 'true'}", "exec"), ("tokenFile: token", "tokenFile")] {
            let error = credentials(user, None).config().await.unwrap_err();
            assert!(error.contains(&format!("uses {field}")), "{error}");
        }
    }

    #[tokio::test]
    async fn a_broken_kubeconfig_is_not_quoted() {
        let error = credentials("token: [hunter2", None).config().await.unwrap_err();
        assert_eq!(error, "the kubeconfig in Secret a-kubeconfig is not valid");
    }

    #[tokio::test]
    async fn takes_the_proxy_from_the_annotation() {
        let config = credentials("token: t", Some("socks5://127.0.0.1:1080")).config().await.unwrap();
        assert_eq!(config.proxy_url.unwrap().port_u16(), Some(1080));
        assert!(credentials("token: t", Some("127.0.0.1:1080")).config().await.unwrap_err().contains("proxy-url"));
    }
}
