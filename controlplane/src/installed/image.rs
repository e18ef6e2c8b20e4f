//! The image names of kube-proxy and CoreDNS.

use k8s_openapi::api::core::v1::{Container, PodTemplateSpec};
use rudderpost_kubeadm::compatibility::release_of_tag;
use semver::Version;

pub fn image_of<'a>(template: &'a mut PodTemplateSpec, name: &str) -> Option<&'a mut String> {
    template.spec.as_mut()?.containers.iter_mut().find(|it: &&mut Container| it.name == name)?.image.as_mut()
}

/// The folder, the name, and the tag with any digest.
fn parts(image: &str) -> (&str, &str, &str) {
    let (folder, rest) = image.rsplit_once('/').unwrap_or(("", image));
    let (name, version) = rest.split_at(rest.find([':', '@']).unwrap_or(rest.len()));
    (folder, name, version)
}

fn tag_of(image: &str) -> Option<&str> {
    parts(image).2.strip_prefix(':')?.split('@').next()
}

/// A digest stays for as long as the tag does.
pub fn retarget(image: &str, repository: Option<&str>, tag: Option<&str>) -> String {
    let (folder, name, version) = parts(image);
    let version = tag.filter(|tag| tag_of(image) != Some(tag)).map_or(version.to_owned(), |tag| format!(":{tag}"));
    format!("{}/{name}{version}", repository.unwrap_or(folder)).trim_start_matches('/').to_owned()
}

pub fn release(image: &str) -> Option<Version> {
    release_of_tag(tag_of(image)?)
}
