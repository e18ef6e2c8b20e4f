//! CEL rules that several kinds share.

use kube::core::Rule;

pub fn fixed_cluster_name() -> Rule {
    Rule::new("self == oldSelf").message("clusterName cannot change; create a new object for the other cluster")
}

pub fn name_fits_a_label() -> Rule {
    Rule::new("size(self.metadata.name) <= 63")
        .message("metadata.name becomes a label value, so shorten it to 63 characters")
}

pub fn number_or_percentage() -> Rule {
    Rule::new("type(self) == int ? self >= 0 && self <= 2147483647 : self.matches('^[0-9]{1,6}%$')")
        .message("give a number that is not negative, or a percentage such as 25%")
}

pub fn template_in_same_cluster() -> Rule {
    Rule::new("self.template.spec.clusterName == self.clusterName")
        .message("template.spec.clusterName must equal clusterName")
        .field_path(".template.spec.clusterName")
}

/// The labels that controllers add to every Machine need not be in the template.
pub fn selector_matches_template() -> Rule {
    Rule::new(
        "!has(self.selector) || !has(self.selector.matchLabels) || self.selector.matchLabels.all(key, \
         key == 'cluster.x-k8s.io/cluster-name' ? self.selector.matchLabels[key] == self.clusterName : \
         key in ['cluster.x-k8s.io/deployment-name', 'cluster.x-k8s.io/set-name'] || \
         has(self.template.metadata) && has(self.template.metadata.labels) && key in self.template.metadata.labels && \
         self.selector.matchLabels[key] == self.template.metadata.labels[key])",
    )
    .message("the selector would not match the Machines; give template.metadata.labels each label of the selector")
    .field_path(".selector")
}
