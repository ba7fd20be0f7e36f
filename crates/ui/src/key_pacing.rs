//! Gives each key that acts a frame of its own.
//!
//! A view asks which keys were pressed during a frame, and not how often or in which order. When
//! frames are slow, four presses of → and then 1 would otherwise rate the wrong photo.

use egui::{Context, Event, Key, Plugin, RawInput, Ui};

/// In a text field, all other keys only edit the text, which takes them in their order.
const ACT_WHILE_TYPING: [Key; 7] =
    [Key::Enter, Key::Escape, Key::Tab, Key::ArrowUp, Key::ArrowDown, Key::PageUp, Key::PageDown];

#[derive(Default)]
pub struct KeyPacing {
    /// The events that later frames get.
    waiting: Vec<Event>,
}

fn pressed_key(event: &Event) -> Option<Key> {
    match event {
        Event::Key { key, pressed: true, .. } => Some(*key),
        _ => None,
    }
}

impl KeyPacing {
    /// Whether `key` is being held down, and one of its repeats waits already. Those would pile up.
    fn has_repeat_of(&self, key: Key) -> bool {
        let mut events = self.waiting.iter();
        let last =
            events.rfind(|event| matches!(event, Event::Key { key: own, .. } if *own == key));
        last.and_then(pressed_key).is_some()
    }
}

impl Plugin for KeyPacing {
    fn debug_name(&self) -> &'static str {
        "key pacing"
    }

    fn input_hook(&mut self, context: &Context, input: &mut RawInput) {
        let is_typing = context.text_edit_focused();
        let acting_key = |event: &Event| {
            pressed_key(event).filter(|key| !is_typing || ACT_WHILE_TYPING.contains(key))
        };
        for event in input.events.drain(..) {
            if !acting_key(&event).is_some_and(|key| self.has_repeat_of(key)) {
                self.waiting.push(event);
            }
        }
        let types =
            |event: &Event| matches!(event, Event::Text(_) | Event::Paste(_) | Event::Ime(_));
        let mut inputs = self.waiting.iter().enumerate();
        let is_input = |event: &Event| pressed_key(event).is_some() || (is_typing && types(event));
        let next = match inputs.find(|(_, event)| is_input(event)) {
            Some((_, first)) if acting_key(first).is_some() => inputs.find(|it| is_input(it.1)),
            _ => inputs.find(|it| acting_key(it.1).is_some()),
        };
        let mut end = next.map_or(self.waiting.len(), |(index, _)| index);
        // A browser reports a key's letter before the key, and the desktop after it.
        if cfg!(target_arch = "wasm32") && next.is_some() && !is_typing {
            end -= usize::from(types(&self.waiting[end - 1]));
        }
        input.events = self.waiting.drain(..end).collect();
    }

    fn on_end_pass(&mut self, ui: &mut Ui) {
        if !self.waiting.is_empty() {
            ui.ctx().request_repaint();
        }
    }
}
