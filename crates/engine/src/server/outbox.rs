//! The messages that wait to be sent to one client. Adding one never waits, so a slow client holds
//! up neither training nor another client. One that falls too far behind is cut off.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    Event, Lane,
    remote::wire::{self, LAST, ToClient, URGENT},
};

const FRAME_BYTES: usize = 32 << 10;
/// A message is still added below this, however large it is.
const MAX_WAITING_BYTES: usize = 128 << 20;

#[derive(Default)]
pub struct Outbox {
    state: Mutex<State>,
    pub changed: Notify,
}

#[derive(Default)]
struct State {
    urgent: VecDeque<Vec<u8>>,
    ordinary: VecDeque<Vec<u8>>,
    bytes: usize,
    has_overflowed: bool,
}

impl Outbox {
    pub fn push(&self, message: &ToClient) {
        let kind = match message {
            ToClient::Event(Event::Answer(answer)) => Some(answer.kind()),
            ToClient::Event(Event::Writing(query, _)) => Some(query.kind()),
            _ => None,
        };
        let is_urgent = kind.is_some_and(|kind| kind.lane() == Lane::Interactive);
        let failure = |error| wire::encode(&ToClient::Event(Event::Failed(error)));
        self.push_bytes(&wire::encode(message).or_else(failure).unwrap_or_default(), is_urgent);
    }

    fn push_bytes(&self, bytes: &[u8], is_urgent: bool) {
        let mut state = self.state.lock();
        state.has_overflowed |= state.bytes > MAX_WAITING_BYTES;
        if !state.has_overflowed {
            let mut parts = bytes.chunks(FRAME_BYTES).peekable();
            while let Some(part) = parts.next() {
                let last = if parts.peek().is_none() { LAST } else { 0 };
                state.bytes += 1 + part.len();
                if is_urgent {
                    state.urgent.push_back([&[last | URGENT], part].concat());
                } else {
                    state.ordinary.push_back([&[last], part].concat());
                }
            }
        }
        self.changed.notify_one();
    }

    pub fn next_frame(&self) -> Option<Vec<u8>> {
        let mut state = self.state.lock();
        let frame = state.urgent.pop_front().or_else(|| state.ordinary.pop_front())?;
        state.bytes -= frame.len();
        Some(frame)
    }

    pub fn has_overflowed(&self) -> bool {
        self.state.lock().has_overflowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_urgent_message_overtakes_the_rest_of_a_long_one() {
        let outbox = Outbox::default();
        outbox.push_bytes(&vec![7; FRAME_BYTES + 1], false);
        assert_eq!(outbox.next_frame().unwrap()[..2], [0, 7]);
        outbox.push_bytes(&[9], true);
        let rest = Vec::from_iter(std::iter::from_fn(|| outbox.next_frame()));
        assert_eq!(rest, [[LAST | URGENT, 9], [LAST, 7]]);
    }

    #[test]
    fn a_client_that_takes_nothing_costs_bounded_memory() {
        let (outbox, megabyte) = (Outbox::default(), vec![0; 1 << 20]);
        for count in 0..200 {
            outbox.push_bytes(&megabyte, false);
            assert_eq!(outbox.has_overflowed(), count >= 128);
        }
        assert!(outbox.state.lock().bytes < MAX_WAITING_BYTES + megabyte.len());
    }
}
