//! Our run of a cloud-config, beside real cloud-init.
