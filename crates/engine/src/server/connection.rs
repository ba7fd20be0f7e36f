//! One WebSocket: the check of its token, and then the traffic in both directions.

use std::{sync::Arc, time::Duration};

use axum::extract::ws::{Message, WebSocket};
use boustro_core::Error;
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use subtle::ConstantTimeEq;
use tokio::{
    sync::OwnedSemaphorePermit,
    task::spawn_blocking,
    time::{Instant, timeout},
};

use super::{MAX_CLIENTS, State, session::Session};
use crate::remote::wire::{
    HEARTBEAT, Hello, MAX_REQUEST_BYTES, PROTOCOL, Refusal, ToClient, malformed,
};

const HELLO_TIMEOUT: Duration = Duration::from_secs(10);
/// A client that answers no ping for this long, or takes no frame, is gone.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(60);
/// How often a busy session is asked whether it has finished.
const IDLE_POLL: Duration = Duration::from_millis(20);

type Sink = SplitSink<WebSocket, Message>;
type Stream = SplitStream<WebSocket>;

/// How a connection ends.
enum End {
    Gone,
    Refused(Refusal),
}

fn refused(error: Error) -> End {
    End::Refused(Refusal { error, is_final: true })
}

/// `stranger` counts the socket among those that have not yet sent their token. It is released after that.
pub async fn run(state: Arc<State>, socket: WebSocket, stranger: OwnedSemaphorePermit) {
    let (mut sink, mut stream) = socket.split();
    let end = match greet(&state, &mut stream).await {
        Ok((client, _place)) => {
            drop(stranger);
            serve(state, client, &mut sink, &mut stream).await
        }
        Err(end) => end,
    };
    if let End::Refused(refusal) = end {
        let text = serde_json::to_string(&refusal).expect("it is plain data");
        let farewell = async {
            _ = sink.send(Message::text(text)).await;
            _ = sink.close().await;
            // Closing a socket with unread data resets it, and the refusal could be lost.
            while let Some(Ok(_)) = stream.next().await {}
        };
        _ = timeout(Duration::from_secs(2), farewell).await;
    }
}

async fn next_message(stream: &mut Stream, patience: Duration) -> Result<Message, End> {
    match timeout(patience, stream.next()).await {
        Ok(Some(Ok(Message::Close(_))) | None) | Err(_) => Err(End::Gone),
        Ok(Some(Ok(message))) => Ok(message),
        // If the socket itself has failed, this goes nowhere.
        Ok(Some(Err(_))) => Err(refused(malformed(format_args!(
            "it is no WebSocket message of up to {} MiB",
            MAX_REQUEST_BYTES >> 20
        )))),
    }
}

/// Returns the number that the client has chosen, and its place among the clients.
async fn greet(state: &State, stream: &mut Stream) -> Result<(u64, OwnedSemaphorePermit), End> {
    let hello = match next_message(stream, HELLO_TIMEOUT).await? {
        Message::Text(text) => serde_json::from_str::<Hello>(&text).ok(),
        _ => None,
    };
    let hello =
        hello.ok_or_else(|| refused(malformed("the first must give a protocol and a token")))?;
    if hello.protocol != PROTOCOL {
        let cause = format!("the server is {PROTOCOL}, and the client is {:.60}", hello.protocol);
        return Err(refused(Error::new(cause, "Use the same release of Boustro on both sides")));
    }
    if !bool::from(hello.token.as_bytes().ct_eq(state.config.token.as_bytes())) {
        let remedy = "Use the whole address that `boustro serve` printed when it last started";
        return Err(refused(Error::new("the token is wrong or missing", remedy)));
    }
    let place = state.clients.clone().try_acquire_owned().map_err(|_| {
        let cause = format!("the server has {MAX_CLIENTS} clients already");
        End::Refused(Refusal { error: Error::new(cause, "Wait for one to leave"), is_final: false })
    })?;
    Ok((hello.client, place))
}

async fn serve(state: Arc<State>, client: u64, sink: &mut Sink, stream: &mut Stream) -> End {
    let session = Arc::new(Session::start(state, client));
    let (Err(end) | Ok(end)) = tokio::select! {
        end = read(&session, stream) => end,
        end = write(&session, sink) => end,
    };
    // Dropping waits for a file operation, which must not hold up the other clients.
    spawn_blocking(move || drop(session));
    end
}

async fn read(session: &Arc<Session>, stream: &mut Stream) -> Result<End, End> {
    loop {
        match next_message(stream, CLIENT_TIMEOUT).await? {
            Message::Binary(bytes) => {
                let session = session.clone();
                let handled = spawn_blocking(move || session.handle(&bytes)).await;
                handled.map_err(|_| End::Gone)?.map_err(refused)?;
            }
            Message::Text(_) => return Ok(refused(malformed("only the first may be text"))),
            Message::Ping(_) | Message::Pong(_) | Message::Close(_) => {}
        }
    }
}

async fn write(session: &Session, sink: &mut Sink) -> Result<End, End> {
    let mut send = async |message| match timeout(CLIENT_TIMEOUT, sink.send(message)).await {
        Ok(Ok(())) => Ok(()),
        _ => Err(End::Gone),
    };
    let (mut last_heartbeat, mut reported) = (Instant::now(), None);
    while !session.outbox.has_overflowed() {
        if last_heartbeat.elapsed() >= HEARTBEAT {
            last_heartbeat = Instant::now();
            // A browser answers a ping by itself, but does not show it to the page.
            send(Message::Ping(Vec::new().into())).await?;
            send(Message::binary(Vec::new())).await?;
        }
        if let Some(frame) = session.outbox.next_frame() {
            send(Message::binary(frame)).await?;
            continue;
        }
        let handled = session.handled();
        if reported != Some(handled) && session.is_idle() {
            reported = Some(handled);
            session.outbox.push(&ToClient::Idle(handled));
            continue;
        }
        let patience = if reported == Some(handled) { HEARTBEAT } else { IDLE_POLL };
        _ = timeout(patience, session.outbox.changed.notified()).await;
    }
    Ok(End::Gone)
}
