//! Stands in for the embedded store in a build without it.

use std::path::Path;
use std::time::Duration;

use crate::error::{Error, Result};

pub fn absent() -> Error {
    let message = "this build has no embedded store; turn on mylock's `sqlite` feature";
    Error::unsupported(message)
}

pub async fn install(_: Option<&Path>, _: Option<Duration>, _: Option<Duration>) -> Result<()> {
    Err(absent())
}

pub async fn uninstall(_: Option<&Path>) -> Result<()> {
    Err(absent())
}
