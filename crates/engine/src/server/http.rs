//! The HTTP side: the checks of `Host` and `Origin`, the page's files, and the way to the socket.
//!
//! Only the last part of a path counts, and the page uses relative addresses. So the server works
//! under any path prefix, whether or not a proxy strips it.

use std::{net::IpAddr, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{self, WebSocketUpgrade, ws::rejection::WebSocketUpgradeRejection},
    http::{HeaderMap, StatusCode, Uri, header, uri::Authority},
    response::{IntoResponse, Redirect, Response},
    routing::get,
    serve::Listener,
};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::net::TcpListener;

use super::{Config, State, connection};
use crate::remote::wire::MAX_REQUEST_BYTES;

/// A connection that has not sent a whole request's header in this time is closed.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);

/// Answers requests for ever. `axum::serve` would do the same, but has no time limit.
pub async fn serve(mut listener: TcpListener, state: Arc<State>) {
    let router: Router = Router::new().fallback(get(respond)).with_state(state);
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    loop {
        let (stream, _) = Listener::accept(&mut listener).await;
        // Otherwise a small answer can wait 40 ms for the acknowledgement of the one before.
        _ = stream.set_nodelay(true);
        let service = TowerToHyperService::new(router.clone());
        tokio::spawn(http.serve_connection(TokioIo::new(stream), service).with_upgrades());
    }
}

async fn respond(
    extract::State(state): extract::State<Arc<State>>,
    uri: Uri,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Response {
    if let Err(reason) = check_sender(&state.config, &headers) {
        return (StatusCode::FORBIDDEN, reason).into_response();
    }
    match uri.path().rsplit('/').next().unwrap_or_default() {
        "socket" => {
            let Ok(stranger) = state.strangers.clone().try_acquire_owned() else {
                return StatusCode::SERVICE_UNAVAILABLE.into_response();
            };
            let upgrade = upgrade.map(|upgrade| {
                let upgrade = upgrade.max_message_size(MAX_REQUEST_BYTES);
                upgrade
                    .max_frame_size(MAX_REQUEST_BYTES)
                    .on_upgrade(|socket| connection::run(state, socket, stranger))
            });
            upgrade.into_response()
        }
        name if !name.is_empty() && !name.contains('.') => {
            Redirect::temporary(&format!("./{name}/")).into_response()
        }
        name => page_file(&state, if name.is_empty() { "index.html" } else { name }, &headers),
    }
}

fn page_file(state: &State, name: &str, headers: &HeaderMap) -> Response {
    let page = match &state.config.page {
        Ok(page) => page,
        Err(error) => {
            let text = format!(
                "This server cannot serve browsers: {}.\n{}, or use a release archive.\n\
                 The desktop explorer needs neither: boustro explore --connect ADDRESS\n",
                error.cause(),
                error.remedy()
            );
            return (StatusCode::NOT_FOUND, text).into_response();
        }
    };
    let Some(file) = page.file(name) else { return StatusCode::NOT_FOUND.into_response() };
    let own_headers = [
        (header::CONTENT_TYPE, file.media_type),
        (header::ETAG, &*file.tag),
        (header::CACHE_CONTROL, "no-cache"),
        (header::X_FRAME_OPTIONS, "SAMEORIGIN"),
    ];
    if headers.get(header::IF_NONE_MATCH).is_some_and(|tag| *tag == *file.tag) {
        return (StatusCode::NOT_MODIFIED, own_headers).into_response();
    }
    (own_headers, file.bytes.clone()).into_response()
}

/// Another site can point its own name at this computer, so `Host` must be a known name. And any
/// page can open a WebSocket, so an `Origin` must be this server's. The port of `Host` is free,
/// because ssh may forward another.
fn check_sender(config: &Config, headers: &HeaderMap) -> Result<(), String> {
    let is_among =
        |names: &[String], name: &str| names.iter().any(|it| it.eq_ignore_ascii_case(name));
    let host = headers.get(header::HOST).and_then(|it| Authority::try_from(it.as_bytes()).ok());
    let host = host.ok_or("the request has no valid Host")?;
    let name = host.host();
    let is_known = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || name.eq_ignore_ascii_case("localhost")
        || is_among(&config.host_names, name)
        || is_among(&config.proxy_names, name);
    if !is_known {
        return Err(format!("the server is not called {name}; start it with --allow-host {name}"));
    }
    let Some(origin) = headers.get(header::ORIGIN) else { return Ok(()) };
    let origin = Uri::try_from(origin.as_bytes()).ok().filter(|uri| uri.scheme().is_some());
    match origin.as_ref().and_then(Uri::authority) {
        Some(origin) if *origin == host || is_among(&config.proxy_names, origin.host()) => Ok(()),
        _ => Err("pages of other sites may not connect; name a proxy with --allow-host".into()),
    }
}
