//! Custom resource types and the contracts between controllers.
