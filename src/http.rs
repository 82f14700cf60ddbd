//! The HTTP client that models and forges share.

use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig};

/// A client that gives up after `timeout`, trusts the system's certificates, and hands back every
/// status. It follows no redirect, because only the caller knows where its token may go.
pub fn agent(timeout: Duration) -> ureq::Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .build();
    ureq::Agent::config_builder()
        .timeout_global(Some(timeout))
        .timeout_connect(Some(timeout.min(Duration::from_secs(15))))
        .http_status_as_error(false)
        .max_redirects(0)
        .tls_config(tls)
        .user_agent(concat!("deputy/", env!("CARGO_PKG_VERSION")))
        .build()
        .into()
}
