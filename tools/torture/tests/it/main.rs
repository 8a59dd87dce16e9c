//! The checker's own tests: small histories that it must reject, and others that it must accept.

mod files;
mod liveness;
mod safety;
mod story;
