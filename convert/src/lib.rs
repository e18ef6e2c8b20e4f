//! Rewrites v1beta1 Cluster API objects as v1beta2.
