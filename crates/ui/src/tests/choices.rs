//! Tests that what the user has typed or chosen is kept, and that the image lists follow it.

use boustro_engine::QueryKind;

use super::{transport::Traffic, *};

impl Explorer {
    fn listed(&mut self) -> Vec<usize> {
        self.workspace().list.shown.as_ref().unwrap().to_vec()
    }
}

#[test]
fn a_search_finds_the_captions_that_are_written_after_it_was_typed() {
    // In Flows no gallery caption is written, so the search first sees only the references.
    let mut explorer = Explorer::on(View::Flows, "wine.jpg");
    let caption = explorer.decoded().trace.caption.text.clone();
    let image = explorer.workspace().list.image.unwrap();
    explorer.workspace().list.search_text = caption;
    explorer.settle();
    explorer.press(Key::G);
    assert!(!explorer.listed().contains(&image));
    explorer.click("Find failures");
    assert!(explorer.listed().contains(&image));
}

#[test]
fn enter_opens_an_image_among_the_results() {
    let mut explorer = Explorer::on(View::Gallery, "cows.jpg");
    explorer.enter("Search", "giraffe");
    assert_eq!((explorer.0.state().view, &*explorer.open_image()), (View::Flows, "giraffes.jpg"));

    explorer.press(Key::G);
    explorer.replace_text("Search", "wombat");
    explorer.press(Key::Escape);
    explorer.press(Key::Enter);
    assert_eq!(explorer.0.state().view, View::Gallery);
}

#[test]
fn the_failure_list_and_the_search_survive_another_lambda_and_back() {
    let (mut explorer, traffic) = Explorer::over_wire(launch_on(View::Gallery), Traffic::default());
    explorer.click("Find failures");
    explorer.choose("Order", "Lowest CIDEr");
    explorer.replace_text("Search", "on");
    explorer.press(Key::Escape);
    let (listed, worst) = (explorer.listed(), explorer.open_image());
    assert!((2..19).contains(&listed.len()) && explorer.workspace().list.image == Some(listed[0]));

    traffic.borrow_mut().asked.clear();
    explorer.press(Key::Enter);
    explorer.workspace().search.settings.lambda = Some(0.9);
    explorer.press(Key::G);
    assert_eq!((explorer.listed(), explorer.open_image()), (listed.clone(), worst));
    explorer.shows("Over 19 images, λ = 0.2, beam 2");
    assert!(traffic.borrow().asked.iter().all(|(kind, _)| *kind != QueryKind::Failures));

    let hidden = (0..19).find(|image| !listed.contains(image)).unwrap();
    let hidden = boustro_core::Dataset::bundled().unwrap().catalog().images[hidden].id.to_string();
    explorer.follow(&format!("view=gallery&image={hidden}&lambda=0.9"));
    assert_eq!((explorer.listed(), explorer.text_of("Search")), (listed, "on".into()));

    explorer.click("Redo at λ = 0.9, beam 2");
    explorer.shows("Over 19 images, λ = 0.9, beam 2");
}

#[test]
fn a_chosen_beam_outlasts_the_model() {
    let mut explorer = Explorer::launch(Launch::default());
    explorer.choose("Beam", "Beam 3");
    explorer.switch_to_model("futurecap");
    assert_eq!(explorer.decoded().trace.beam, 3);
}

#[test]
fn confidence_keeps_a_typed_sentence_and_masks_set_by_hand() {
    let mut explorer = Explorer::on(View::Confidence, "kitten.jpg");
    let set_epsilon = |explorer: &mut Explorer, epsilon| {
        explorer.0.get_by_role_and_label(Role::Slider, "ε").set_value_accesskit(epsilon);
        explorer.settle();
    };
    explorer.replace_text("Sentence", "a cat on a bed");
    set_epsilon(&mut explorer, 0.0);
    explorer.click_on("Word 1: a");
    set_epsilon(&mut explorer, 0.01);
    assert!(explorer.shows("Word 1: a").ends_with("masked"));

    explorer.choose("Sentence source", "Reference 1");
    assert_ne!(explorer.text_of("Sentence"), "a cat on a bed");
    explorer.choose("Sentence source", "Your sentence");
    assert_eq!(explorer.text_of("Sentence"), "a cat on a bed");
    assert!(explorer.shows("Word 1: a").ends_with("masked"));
    set_epsilon(&mut explorer, 0.0);
    let type_at = |explorer: &mut Explorer, end: Key, text: &str| {
        explorer.0.get_by_label("Sentence").focus();
        explorer.0.step();
        explorer.0.key_press(end);
        explorer.0.event(egui::Event::Text(text.into()));
        explorer.settle();
    };
    type_at(&mut explorer, Key::End, ".");
    type_at(&mut explorer, Key::Home, "There ");
    assert_eq!(
        explorer.labels(", masked").iter().filter(|it| it.starts_with("Word 2: a")).count(),
        1
    );

    explorer.choose("Sentence source", "Reference 1");
    type_at(&mut explorer, Key::End, " ");
    explorer.choose("Sentence source", "Your sentence");
    assert_eq!(explorer.text_of("Sentence"), "There a cat on a bed.");
    explorer.click("Reset masks");
    assert!(!explorer.shows("Word 2: a").ends_with("masked"));
}

#[test]
fn editing_a_word_list_recomputes_only_the_two_fixes_that_use_it() {
    let (mut explorer, traffic) = Explorer::over_wire(launch_on(View::Endings), Traffic::default());
    let rows =
        |explorer: &Explorer| ["Raw:", "Retrained:", "Offender "].map(|it| explorer.shows(it));
    let before = rows(&explorer);
    traffic.borrow_mut().drops =
        Some(|answer| matches!(answer, boustro_engine::AnyAnswer::EndingRate(_)));
    traffic.borrow_mut().asked.clear();
    explorer.replace_text("R2L may not open with", "zebra");
    assert_eq!(rows(&explorer), before);
    let asked = &traffic.borrow().asked;
    assert!(
        asked.contains(&(QueryKind::EndingRate, 2)) && !asked.contains(&(QueryKind::EndingRate, 4))
    );
}

#[test]
fn confidence_reads_the_caption_that_flows_shows() {
    let mut explorer = Explorer::on(View::Flows, "cameraman.jpg");
    explorer.switch_to_model("cbtrans");
    let usual = explorer.decoded().trace.caption.text.clone();
    explorer.workspace().search.settings.lambda = Some(5.0);
    explorer.settle();
    let caption = explorer.decoded().trace.caption.text.clone();
    explorer.press(Key::C);
    explorer.choose("Sentence source", "Caption of cbtrans");
    assert!(explorer.text_of("Sentence") == caption && caption != usual, "{caption}");
}

#[test]
fn the_model_menu_changes_what_endings_and_compare_show() {
    let mut explorer = Explorer::launch(launch_on(View::Endings));
    explorer.switch_to_model("cblstm");
    explorer.shows("Model: cblstm");
    explorer.shows("no retrained counterpart");
    explorer.press(Key::M);
    explorer.choose("System B", "cbtrans");
    explorer.choose("Model", "Bundled futurecap");
    assert_eq!(explorer.text_of("System B"), "Open: futurecap");
}

#[test]
fn the_failure_list_keeps_its_scroll_position_while_it_is_sorted() {
    let (mut explorer, traffic) = Explorer::over_wire(launch_on(View::Gallery), Traffic::default());
    traffic.borrow_mut().drops =
        Some(|answer| matches!(answer, boustro_engine::AnyAnswer::Failures(_)));
    explorer.click("Find failures");
    explorer.swipe(egui::pos2(700.0, 800.0), vec2(0.0, -400.0));
    // Whether the top of the list, which is the open image, is out of sight.
    let is_scrolled = |explorer: &mut Explorer| {
        let first = format!("Image {}:", explorer.open_image());
        explorer.0.query_by_label_contains(&first).is_none_or(|card| card.rect().top() < 0.0)
    };
    let unsorted = explorer.listed();
    assert!(is_scrolled(&mut explorer));

    traffic.borrow_mut().drops = None;
    explorer.workspace().engine.cancel(QueryKind::Failures);
    explorer.settle();
    assert_ne!(explorer.listed(), unsorted);
    assert!(is_scrolled(&mut explorer));
}
