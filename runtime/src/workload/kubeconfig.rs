//! From a cluster's kubeconfig Secret to a client configuration.

use kube::Config;
use kube::client::retry::RetryPolicy;
use rudderpost_api::core::Cluster;
use rudderpost_api::{MetaExt, annotations};
use rudderpost_kubeconfig::Kubeconfig;

use crate::Error;

/// All that a connection is made from. When it changes, the connection is made again.
#[derive(Clone, PartialEq)]
pub struct Credentials {
    secret_name: String,
    kubeconfig: Vec<u8>,
    proxy: Option<String>,
}

impl Credentials {
    pub fn new(cluster: &Cluster, secret_name: &str, kubeconfig: &[u8]) -> Self {
        let proxy = cluster.annotation(annotations::PROXY_URL).map(str::to_owned);
        Self { secret_name: secret_name.to_owned(), kubeconfig: kubeconfig.to_vec(), proxy }
    }

    pub fn client(&self, retries: Option<RetryPolicy>) -> Result<kube::Client, Error> {
        crate::client(self.config().map_err(Error::Other)?, retries).map_err(Error::other)
    }

    /// Whoever writes the Secret can neither run programs as the manager, nor make it send its own files. `HTTPS_PROXY`
    /// plays no part: a proxy to the internet cannot reach the user's own hosts.
    pub(super) fn config(&self) -> Result<Config, String> {
        let (name, mut file) = (format!("the kubeconfig in Secret {}", self.secret_name), Kubeconfig::default());
        file.add(&name, &self.kubeconfig, None).map_err(|error| error.to_string())?;
        let context = file.current_context().filter(|context| file.contexts().contains(context));
        let context = context.ok_or_else(|| format!("{name} has no usable current-context"))?;
        let mut config = file.select(context).map_err(|error| error.to_string())?;
        if let Some(proxy) = &self.proxy {
            let url = proxy.parse::<http::Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "socks5")));
            let advice =
                || format!("the Cluster's {} annotation must be an http:// or socks5:// URL", annotations::PROXY_URL);
            config.proxy_url = Some(url.ok_or_else(advice)?);
        }
        Ok(config)
    }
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

    #[test]
    fn refuses_credentials_that_run_programs_or_read_files() {
        for (user, field) in [("exec: {command: 'true'}", "exec"), ("tokenFile: token", "tokenFile")] {
            let error = credentials(user, None).config().unwrap_err();
            assert!(error.contains(&format!("uses {field}")), "{error}");
        }
    }

    #[test]
    fn a_broken_kubeconfig_is_not_quoted() {
        let error = credentials("token: [hunter2", None).config().unwrap_err();
        assert!(
            error.starts_with("the kubeconfig in Secret a-kubeconfig, line 4: not valid") && !error.contains("hunter2")
        );
    }

    #[test]
    fn takes_the_proxy_from_the_annotation() {
        let config = credentials("token: t", Some("socks5://127.0.0.1:1080")).config().unwrap();
        assert_eq!(config.proxy_url.unwrap().port_u16(), Some(1080));
        assert!(credentials("token: t", Some("127.0.0.1:1080")).config().unwrap_err().contains("proxy-url"));
    }
}
