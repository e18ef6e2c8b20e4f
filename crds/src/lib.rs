//! Checks and makes changes to CRDs without losing their objects.
