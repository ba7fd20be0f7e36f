//! Tests of phones, small windows and presenter mode.

use egui::{Event, Pos2, Rect, TouchDeviceId, TouchId, TouchPhase, pos2};

use super::*;
use crate::widgets::{card_rect, page};

impl Explorer {
    fn resize(&mut self, width: f32, height: f32) {
        self.0.set_size(vec2(width, height));
        self.settle();
    }

    fn card(&self, name: &str) -> Rect {
        card_rect(&self.0.ctx, name).unwrap()
    }

    fn sees(&self, card: &str) -> bool {
        self.0.ctx.content_rect().contains_rect(self.card(card))
    }

    /// The widgets that reach beyond the window's sides. The trees and the bars of a sentence scroll sideways, so theirs may.
    fn cut_off(&self) -> Vec<String> {
        let window = self.0.ctx.content_rect();
        let widgets = self.0.root().children_recursive().filter_map(|node| {
            let widget = node.accesskit_node();
            let name = widget.label().or(widget.value()).filter(|_| widget.has_bounds())?;
            let rect = node.rect();
            let scrolls =
                name.contains(" rank ") || name.contains('↔') || name.starts_with("Word ");
            let is_outside = rect.left() < -0.5 || rect.right() > window.right() + 0.5;
            (is_outside && !scrolls && widget.role() != Role::TextRun).then_some(name)
        });
        widgets.collect()
    }

    pub fn swipe(&mut self, from: Pos2, by: egui::Vec2) {
        let touch = |phase, pos| Event::Touch {
            device_id: TouchDeviceId(0),
            id: TouchId(0),
            phase,
            pos,
            force: None,
        };
        let button = |pos, pressed| Event::PointerButton {
            pos,
            pressed,
            button: egui::PointerButton::Primary,
            modifiers: Modifiers::NONE,
        };
        let moves = (1..=5).map(|step| from + by * step as f32 / 5.0);
        let moves = moves.map(|pos| vec![touch(TouchPhase::Move, pos), Event::PointerMoved(pos)]);
        let start =
            vec![touch(TouchPhase::Start, from), Event::PointerMoved(from), button(from, true)];
        let end =
            vec![touch(TouchPhase::End, from + by), button(from + by, false), Event::PointerGone];
        // As the web page does, this tells egui of the touch screen before the first touch.
        let known = vec![touch(TouchPhase::Cancel, from), Event::PointerGone];
        for events in [known, start].into_iter().chain(moves).chain([end]) {
            self.0.input_mut().events.extend(events);
            self.0.step();
        }
        self.settle();
    }
}

#[test]
fn a_press_counts_however_long_its_frames_take() {
    let mut explorer = Explorer::launch(Launch::default());
    let tab = explorer.0.get_by_label("Gallery").rect().center();
    // A swipe that goes nowhere: the finger rests for six frames of a quarter of a second.
    explorer.swipe(tab, vec2(0.0, 0.0));
    assert_eq!(explorer.0.state().view, View::Gallery);
}

#[test]
fn every_view_and_the_tour_fit_a_phone() {
    let mut explorer = Explorer::launch(Launch::default());
    explorer.resize(360.0, 740.0);
    assert!(explorer.sees("photo") && explorer.sees("captions"));
    for (_, name, key) in View::ALL {
        explorer.press(key);
        assert_eq!(explorer.cut_off(), [""; 0], "{name}");
    }
    explorer.press(Key::G);
    explorer.click("Find failures");
    assert_eq!(explorer.cut_off(), [""; 0]);
    explorer.choose("Help", "Take the tour");
    assert_eq!(explorer.cut_off(), [""; 0]);
}

#[test]
fn a_swipe_on_a_tree_scrolls_the_page_up_or_the_tree_sideways() {
    let mut explorer = Explorer::launch(Launch::default());
    explorer.resize(390.0, 1000.0);
    let first_word =
        |explorer: &Explorer| explorer.0.get_by_label_contains("L2R step 1 rank 1").rect().center();
    let before = first_word(&explorer);
    explorer.swipe(pos2(300.0, before.y), vec2(0.0, -100.0));
    let raised = first_word(&explorer);
    assert!(raised.y < before.y - 60.0 && raised.x == before.x, "{before} {raised}");
    explorer.swipe(pos2(300.0, raised.y), vec2(-100.0, 0.0));
    assert!(first_word(&explorer).x < raised.x - 60.0);
}

#[test]
fn a_swipe_on_the_captions_goes_on_to_scroll_the_page_and_only_that_view() {
    let mut explorer = Explorer::launch(Launch::default());
    explorer.resize(360.0, 640.0);
    let top = explorer.card("captions").top();
    for _ in 0..2 {
        let start = pos2(180.0, (explorer.card("captions").bottom() - 20.0).min(620.0));
        explorer.swipe(start, vec2(0.0, -250.0));
    }
    assert!(explorer.card("captions").top() < top - 100.0);
    explorer.press(Key::C);
    assert!(explorer.sees("sentence"));
}

#[test]
fn a_swipe_on_a_list_that_is_at_its_top_scrolls_the_page() {
    let mut explorer = Explorer::launch(launch_on(View::Compare));
    explorer.resize(360.0, 640.0);
    explorer.swipe(pos2(180.0, 600.0), vec2(0.0, -400.0));
    let list = explorer.card("extremes");
    explorer.swipe(list.center(), vec2(0.0, 100.0));
    assert!(explorer.card("extremes").top() > list.top() + 60.0, "{list}");
}

#[test]
fn find_failures_leaves_most_of_a_phone_to_the_photos() {
    let mut explorer = Explorer::launch(launch_on(View::Gallery));
    explorer.resize(360.0, 640.0);
    explorer.click("Find failures");
    let card = explorer.0.get_all_by_label_contains("Image ").next().unwrap().rect();
    assert!(card.top() < 220.0, "{card}");
    explorer.click("More");
    explorer.shows("Export CSV…");
    assert_eq!(explorer.cut_off(), [""; 0]);
}

#[test]
fn a_low_window_shows_the_start_button_and_only_the_sections_that_the_run_reads() {
    let mut explorer = Explorer::launch(launch_on(View::Train));
    for (width, height) in [(1000.0, 600.0), (360.0, 640.0)] {
        explorer.resize(width, height);
        assert!(explorer.0.get_by_label("Start").rect().bottom() < height);
    }
    explorer.resize(1440.0, 900.0);
    let sections = |explorer: &Explorer| {
        ["self-critical", "calibration"].map(|it| explorer.0.query_by_label(it).is_some())
    };
    assert_eq!(sections(&explorer), [false, false]);
    explorer.choose("Recipe", "cbtrans-sc");
    assert_eq!(sections(&explorer), [true, false]);
    explorer.choose("Recipe", "futurecap");
    assert!(sections(&explorer)[1]);
}

#[test]
fn a_small_laptop_keeps_the_photo_in_sight_and_can_change_it() {
    let mut explorer = Explorer::launch(Launch::default());
    explorer.resize(1024.0, 700.0);
    assert!(explorer.sees("photo") && explorer.sees("trees"));
    let first = explorer.open_image();
    explorer.click("Next image");
    assert_ne!(explorer.open_image(), first);
}

#[test]
fn a_presenter_sees_the_photo_and_both_trees_and_drives_them_with_a_clicker() {
    let mut explorer = Explorer::launch(Launch::default());
    explorer.resize(1280.0, 720.0);
    explorer.press(Key::F5);
    assert_eq!((explorer.0.ctx.zoom_factor(), explorer.0.state().settings.zoom), (1.5, 1.0));
    // The harness keeps its size in points, where a screen keeps its pixels.
    explorer.resize(1280.0 / 1.5, 480.0);
    assert!(explorer.sees("photo") && explorer.sees("trees"));
    let tree = explorer.card("trees");
    let mut nodes = explorer.0.query_all_by_label_contains("step 2 rank");
    assert!(nodes.all(|node| tree.contains_rect(node.rect())));
    drop(nodes);

    for key in [Key::PageDown, Key::PageDown, Key::PageDown, Key::PageUp] {
        explorer.press(key);
    }
    explorer.shows("Writing: step 1 of");

    explorer.0.hover_at(explorer.card("photo").center());
    explorer.press(Key::Z);
    assert!(explorer.card("photo").width() > 800.0 && page::overflow(&explorer.0.ctx).x == 0.0);
    explorer.press(Key::Escape);
    assert!(explorer.card("photo").width() < 400.0);

    explorer.choose("Help", "Take the tour");
    explorer.press(Key::PageDown);
    explorer.shows("2 of 8");
    explorer.press(Key::Escape);
    explorer.press(Key::Escape);
    assert_eq!((explorer.0.ctx.zoom_factor(), explorer.0.state().settings.zoom), (1.0, 1.0));
}
