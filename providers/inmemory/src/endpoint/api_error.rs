//! A failed request, as the Kubernetes API reports it.

use http::StatusCode;
use serde_json::{Value, json};

pub struct ApiError(pub StatusCode, pub &'static str, pub String);

impl ApiError {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, "BadRequest", message.into())
    }

    pub fn not_found(message: String) -> Self {
        Self(StatusCode::NOT_FOUND, "NotFound", message)
    }

    pub fn status(&self) -> Value {
        let Self(code, reason, message) = self;
        json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "reason": reason, "message": message})
    }
}
