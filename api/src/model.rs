//! The attributes that all API types share.

/// For `#[apply(model)]` on a struct of the API. Unset options and empty lists and maps are left out, because
/// `v1beta2` schemas refuse many empty values; `#[serde_with(skip_apply)]` keeps a list required.
#[macro_export]
macro_rules! model {
    ($($item:tt)*) => {
        #[serde_with::apply(
            Option => #[serde(default, skip_serializing_if = "Option::is_none")],
            Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
            BTreeMap => #[serde(default, skip_serializing_if = "std::collections::BTreeMap::is_empty")],
        )]
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, kube::KubeSchema)]
        #[serde(rename_all = "camelCase")]
        $($item)*
    };
}

/// For `#[apply(choice)]` on an enum of plain words. One variant needs `#[default]`. Describe the variants on the
/// field that holds the enum: a schema has no place for their own comments.
#[macro_export]
macro_rules! choice {
    ($($item:tt)*) => {
        #[derive(
            Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash,
            serde::Serialize, serde::Deserialize, schemars::JsonSchema,
        )]
        $($item)*
    };
}
