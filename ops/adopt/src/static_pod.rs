//! A static Pod's manifest.

use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StaticPod(pub Value);

/// A hostPath volume with its mount in one container.
#[derive(Clone, Debug, PartialEq)]
pub struct HostMount<'a> {
    pub volume: &'a Value,
    pub mount: &'a Value,
    pub host_path: &'a str,
    pub mount_path: &'a str,
}

pub fn items(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Of `--name=value`.
pub fn split_flag(word: &str) -> Option<(&str, &str)> {
    word.strip_prefix("--")?.split_once('=')
}

impl StaticPod {
    pub fn parse(text: &[u8]) -> Option<Self> {
        let pod: Value = serde_saphyr::from_slice(text).ok()?;
        (pod["kind"] == "Pod" && pod["spec"]["containers"][0].is_object()).then_some(Self(pod))
    }

    pub fn name(&self) -> &str {
        self.0["metadata"]["name"].as_str().unwrap_or_default()
    }

    fn container(&self) -> &Value {
        &self.0["spec"]["containers"][0]
    }

    pub fn image(&self) -> &str {
        self.container()["image"].as_str().unwrap_or_default()
    }

    pub fn image_tag(&self) -> &str {
        self.image().split('@').next().and_then(|name| name.rsplit(':').next()).unwrap_or_default()
    }

    /// The command line, without the program.
    pub fn words(&self) -> Vec<&str> {
        let container = self.container();
        items(&container["command"]).skip(1).chain(items(&container["args"])).filter_map(Value::as_str).collect()
    }

    pub fn flag_values(&self, name: &str) -> Vec<&str> {
        self.words().into_iter().filter_map(split_flag).filter(|(own, _)| *own == name).map(|it| it.1).collect()
    }

    pub fn flag(&self, name: &str) -> Option<&str> {
        self.flag_values(name).pop()
    }

    /// Of the first container.
    pub fn host_mounts(&self) -> Vec<HostMount<'_>> {
        let with_volume = |mount| {
            let named = |it: &&Value| it["name"] == Value::get(mount, "name").cloned().unwrap_or_default();
            let volume = items(&self.0["spec"]["volumes"]).find(named)?;
            let (host_path, mount_path) = (volume["hostPath"]["path"].as_str()?, mount["mountPath"].as_str()?);
            Some(HostMount { volume, mount, host_path, mount_path })
        };
        items(&self.container()["volumeMounts"]).filter_map(with_volume).collect()
    }

    /// Where a path in the container is on the host.
    pub fn path_on_host(&self, path: &str) -> Option<String> {
        let below = |it: &HostMount| {
            let rest = path.strip_prefix(it.mount_path.trim_end_matches('/'))?;
            (rest.is_empty() || rest.starts_with('/'))
                .then(|| (rest.len(), it.host_path.trim_end_matches('/').to_owned() + rest))
        };
        self.host_mounts().iter().filter_map(below).min().map(|(_, path)| path)
    }

    pub fn file_of_flag(&self, name: &str) -> Option<String> {
        self.path_on_host(self.flag(name)?)
    }
}
