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

/// For `#[apply(kind)]` on the spec of a kind, which is then declared with it. `#[columns(..)]` comes next, with what
/// `kubectl get` shows, in the terms of [`crate::columns`]; then `#[kube(group = .., kind = ..)]`.
#[macro_export]
macro_rules! kind {
    ($(#[doc = $doc:tt])* #[columns($($column:expr),* $(,)?)] $(#[$($other:tt)*])* pub struct $spec:ident $fields:tt) => {
        $crate::model! {
            $(#[doc = $doc])*
            #[derive(kube::CustomResource)]
            #[kube(version = "v1beta2", namespaced, derive = "Default", derive = "PartialEq")]
            $(#[$($other)*])*
            pub struct $spec $fields
        }

        impl $crate::columns::HasColumns for $spec {
            const COLUMNS: &[$crate::columns::Column] = &[$({ use $crate::columns::*; $column }),*];
        }
    };
}

/// For `#[apply(status)]` on a status whose first field is `conditions`. It gives that field its schema, and adds
/// `observedGeneration`.
#[macro_export]
macro_rules! status {
    (
        $(#[$($attribute:tt)*])*
        pub struct $status:ident { $(#[doc = $doc:tt])* pub conditions: Vec<$condition:ident>, $($fields:tt)* }
    ) => {
        $crate::model! {
            $(#[$($attribute)*])*
            pub struct $status {
                $(#[doc = $doc])*
                #[schemars(length(max = 32))]
                #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
                pub conditions: Vec<$condition>,
                $($fields)*
                /// The generation of the spec that this status reflects.
                #[schemars(range(min = 1))]
                pub observed_generation: Option<i64>,
            }
        }
    };
}
