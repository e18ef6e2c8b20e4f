//! `rudderpost generate autoscaler`.

use anyhow::Result;

use crate::input::Input;
use crate::{flags, output};

const TEMPLATE: &str = include_str!("../../../config/templates/cluster-autoscaler.yaml");
/// Earlier minor versions cannot follow the references of `v1beta2`, which scaling from zero needs.
const IMAGE: &str = "registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.5";

#[derive(clap::Args)]
pub struct Args {
    /// Name of the cluster to scale
    #[arg(value_parser = flags::dns_label)]
    name: String,
    /// Namespace of that cluster
    #[arg(short = 'n', long, alias = "namespace", value_name = "NAMESPACE", default_value = "default", value_parser = flags::dns_label)]
    target_namespace: String,
    /// Image of cluster-autoscaler, v1.34 or later
    #[arg(long, default_value = IMAGE, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: String,
}

pub fn run(args: Args) -> Result<()> {
    let template = Input { name: "the autoscaler template".into(), text: TEMPLATE.into() };
    let values =
        [("CLUSTER_NAME", &args.name), ("NAMESPACE", &args.target_namespace), ("AUTOSCALER_IMAGE", &args.image)];
    let lookup = |name: &str| values.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).clone());
    output::print(super::generate(&template, Some(&args.target_namespace), &lookup)?)
}
