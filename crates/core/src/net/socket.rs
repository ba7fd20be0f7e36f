//! The address of a `boustro serve`, and opening a WebSocket to it.

use reqwest::{StatusCode, Upgraded, Url, header};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{handshake::client::generate_key, protocol::Role},
};

use super::client::{install_tls_provider, root_cause};
use crate::{Error, Result};

/// The environment variable that can hold the token, for a server and for its clients.
pub const TOKEN_VARIABLE: &str = "BOUSTRO_TOKEN";

#[derive(Clone)]
pub struct ServerAddress {
    /// Without the token, so it can be shown. Its path ends in `/`.
    pub url: Url,
    pub token: String,
}

impl ServerAddress {
    /// Reads `http://HOST:PORT/PREFIX/#token=TOKEN`. Errors never repeat the text.
    pub fn parse(text: &str) -> Result<Self> {
        let remedy = "Give the whole address that `boustro serve` printed, in quotes";
        let text = text.trim();
        let scheme = if text.contains("://") { "" } else { "http://" };
        let mut url = Url::parse(&format!("{scheme}{text}"))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| Error::new("this is not an http or https address", remedy))?;
        let token = form_urlencoded::parse(url.fragment().unwrap_or_default().as_bytes())
            .find_map(|(key, value)| (key == "token").then(|| value.into_owned()))
            .or_else(|| super::variable(TOKEN_VARIABLE))
            .ok_or_else(|| Error::new("the address has no token", remedy))?;
        url.set_fragment(None);
        url.set_query(None);
        url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        Ok(Self { url, token })
    }
}

/// Connects directly, whatever proxies the environment names for downloads. An error is a clause
/// that says what went wrong.
pub async fn connect(address: &ServerAddress) -> Result<WebSocketStream<Upgraded>, String> {
    install_tls_provider();
    let mut builder = reqwest::Client::builder().no_proxy().http1_only();
    if address.url.scheme() == "http" {
        // Plain HTTP must also work on a system without certificates.
        builder = builder.tls_certs_only([]);
    }
    // The system's "Connection refused (os error 111)" loses its number.
    let failed = |error: reqwest::Error| {
        root_cause(&error).split(" (os error").next().unwrap_or_default().to_owned()
    };
    let request = (builder.build().map_err(failed)?)
        .get(format!("{}socket", address.url))
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, generate_key());
    let response = request.send().await.map_err(failed)?;
    match response.status() {
        StatusCode::SWITCHING_PROTOCOLS => {
            let stream = response.upgrade().await.map_err(failed)?;
            Ok(WebSocketStream::from_raw_socket(stream, Role::Client, None).await)
        }
        StatusCode::FORBIDDEN => Err(format!("{:.300}", response.text().await.map_err(failed)?)),
        status => Err(format!("the address answers {status}, and not as Boustro does")),
    }
}
