//! The HTTP client: the system's certificates, and the proxies that the environment names.

use std::time::Duration;

use reqwest::{NoProxy, Proxy, Url, blocking::Client};

use crate::{Error, Result};

/// The longest wait for a connection, for an answer, and for each read of its body.
const TIMEOUT: Duration = Duration::from_secs(60);
const PROXY_SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

pub fn install_tls_provider() {
    #[expect(deprecated, reason = "its successor, aws-lc, takes minutes to build")]
    let provider = rustls::crypto::ring::default_provider();
    // This fails only if it is installed already.
    _ = provider.install_default();
}

pub fn client() -> Result<Client> {
    install_tls_provider();
    let builder = Client::builder()
        .user_agent(concat!("boustro/", env!("CARGO_PKG_VERSION")))
        .timeout(TIMEOUT)
        .no_proxy();
    let builder = proxies()?.into_iter().fold(builder, |builder, proxy| builder.proxy(proxy));
    builder.build().map_err(|error| {
        Error::new(
            format!("downloads cannot be set up ({})", root_cause(&error)),
            "Install the system's CA certificates, or name a file of them in SSL_CERT_FILE",
        )
    })
}

/// The innermost error says what happened; the outer ones only say "error sending request".
pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// The name and value of a proxy variable. As in curl, the lower-case spelling comes first.
fn proxy_variable(name: &str) -> Option<(String, String)> {
    [name.to_owned(), name.to_uppercase()]
        .into_iter()
        .find_map(|name| super::variable(&name).map(|value| (name, value)))
}

/// reqwest can read these variables itself, but it connects directly if it does not understand one.
fn proxies() -> Result<Vec<Proxy>> {
    let (_, exceptions) = proxy_variable("no_proxy").unwrap_or_default();
    if exceptions == "*" {
        return Ok(Vec::new());
    }
    let hosts: Vec<_> = exceptions.split([',', ' ']).map(|it| it.trim_end_matches('.')).collect();
    let exceptions = NoProxy::from_string(&hosts.join(","));

    let for_scheme: [(_, fn(Url) -> _); 2] =
        [("http_proxy", Proxy::http), ("https_proxy", Proxy::https)];
    let mut proxies = Vec::new();
    for (name, proxy) in for_scheme {
        let Some((name, value)) = proxy_variable(name).or_else(|| proxy_variable("all_proxy"))
        else {
            continue;
        };
        // The value is not shown, because it may hold a password.
        let unusable = || {
            Error::new(
                format!("{name} does not name a proxy that Boustro can use"),
                format!("Write it as SCHEME://HOST:PORT, with one of {}", PROXY_SCHEMES.join(", ")),
            )
        };
        let address = if value.contains("://") { value } else { format!("http://{value}") };
        let url = Url::parse(&address).ok().filter(|url| PROXY_SCHEMES.contains(&url.scheme()));
        let proxy = url.and_then(|url| proxy(url).ok()).ok_or_else(unusable)?;
        proxies.push(proxy.no_proxy(exceptions.clone()));
    }
    Ok(proxies)
}
