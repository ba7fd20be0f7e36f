//! Tests of the views with a pretrained model. The tiny one writes nonsense, in pieces of words.

use std::sync::{Mutex, mpsc};

use boustro_core::text::JOINER;
use boustro_engine::{AnyAnswer, Command, Event, Lanes, QueryKind, queries::Decode};

use super::{transport::Traffic, *};
use crate::scene::words::{Word, finalist_words};

fn launch() -> Launch {
    let settings = SearchSettings { max_length: Some(24), ..SearchSettings::default() };
    Launch {
        model: Some(project("tests/fixtures/tiny-smolvlm")),
        link: Link { settings, ..Link::default() },
        ..Launch::default()
    }
}

impl Explorer {
    fn caption(&mut self) -> String {
        self.decoded().trace.caption.text.clone()
    }

    /// A word of the caption that has several pieces, and its number from 1.
    fn long_word(&mut self) -> (Word, usize) {
        let words = finalist_words(&self.decoded().trace, 0).into_iter().zip(1..);
        let is_long =
            |word: &Word| word.nodes.len() > 1 && word.text.chars().all(char::is_alphabetic);
        words.into_iter().find(|(word, _)| is_long(word)).expect("a word has several pieces")
    }
}

#[test]
fn pieces_read_as_words_that_can_be_selected_banned_and_pinned() {
    let mut explorer = Explorer::launch(launch());
    let (caption, (word, number)) = (explorer.caption(), explorer.long_word());
    assert_eq!(explorer.labels("Caption word ").len(), caption.split_whitespace().count());
    assert!(explorer.labels("λ").is_empty());
    explorer.click(&format!("L2R word {number}: {}", word.text));
    explorer.shows(&format!("Where L2R looked for “{}”", word.text));
    assert!(!explorer.labels("").concat().contains(JOINER));

    explorer.click("Evidence");
    explorer.shows(&format!("“{}” rests on", word.text));
    let trace = explorer.decoded().trace;
    let [first, last] = [word.node, word.nodes[word.nodes.len() - 1]]
        .map(|node| explorer.workspace().decoding().evidence(&trace, node).unwrap());
    assert!(first == last && first.0.len() == trace.regions.len() && first.1 == 1.0);

    explorer.click("What if?");
    explorer.click("Force");
    assert_eq!(explorer.caption(), caption);
    explorer.click("Undo");
    explorer.click("Ban");
    assert_eq!(explorer.workspace().decoding().edits.current().banned, [word.text.as_str()]);
    assert!(explorer.caption().split_whitespace().all(|other| other != word.text));
    explorer.enter("Words: L2R starts with", "Rex, a Dog");
    assert!(explorer.caption().starts_with("Rex, a Dog"));
}

#[test]
fn the_prompt_holds_in_the_gallery_in_a_link_and_in_a_saved_trace() {
    let mut explorer = Explorer::launch(launch());
    let usual = explorer.caption();
    explorer.enter("Prompt to answer", "What colour is it?");
    let (asked, address, id) = (explorer.caption(), explorer.address(), explorer.open_image());
    assert_ne!(asked, usual);
    explorer.shows("(cut short)");

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    explorer.0.state_mut().export(path.clone(), crate::Artefact::Trace);
    explorer.settle();
    explorer.press(Key::G);
    explorer.shows(&format!("Image {id}: {asked} (cut short)"));

    let mut visitor = Explorer::launch(launch());
    visitor.follow(&address);
    assert_eq!(visitor.caption(), asked);
    visitor.enter("Prompt to answer", " ");
    assert_eq!(visitor.caption(), usual);
    visitor.drop_files(&[&path]);
    visitor.shows("and the prompt “What colour is it?”");
    assert_eq!(visitor.caption(), asked);
}

#[test]
fn dragging_over_the_grid_hides_its_cells_and_shows_them_again() {
    let mut explorer = Explorer::launch(launch());
    let centre = |name| explorer.0.get_by_label_contains(name).rect().center();
    let (from, to) = (centre(": row 1, column 2"), centre(": row 2, column 3"));
    for expected in [&[1, 2, 5, 6][..], &[]] {
        explorer.0.hover_at(from);
        explorer.0.drag_at(from);
        explorer.0.step();
        explorer.0.hover_at(to);
        explorer.0.step();
        explorer.0.drop_at(to);
        explorer.settle();
        assert_eq!(explorer.decoded().trace.edits.hidden, expected);
    }
}

#[test]
fn the_field_and_the_editor_write_around_typed_words() {
    let mut explorer = Explorer::launch(launch());
    explorer.replace_text("Words to write around", "Rex");
    assert!(explorer.labels("Filled word").concat().contains(": Rex"));
    explorer.press(Key::Escape);
    explorer.press(Key::W);
    explorer.replace_text("Caption to save", "Rex");
    assert!(
        explorer.shows("Tab: ").starts_with("Tab: Rex") && explorer.labels("Shift+Tab:").is_empty()
    );
    explorer.replace_text("Caption to save", "A ... Rex");
    explorer.0.key_press_modifiers(Modifiers::COMMAND, Key::Enter);
    explorer.settle();
    let text = explorer.text_of("Caption to save");
    assert!(text.starts_with("A ") && text.ends_with(" Rex") && !text.contains("..."), "{text}");
}

#[test]
fn confidence_ranks_a_masked_words_candidates_by_the_rest_of_the_sentence() {
    let mut explorer = Explorer::launch(Launch {
        link: Link { view: Some(View::Confidence), ..launch().link },
        ..launch()
    });
    explorer.enter("Sentence", "a dog in the snow");
    explorer.click_on("Word 2: dog");
    let mut candidates =
        explorer.workspace().decoding().alternatives("a dog in the snow", 1).unwrap();
    let listed = |name: &str| {
        Vec::from_iter(
            explorer
                .labels(name)
                .iter()
                .map(|it| it[name.len()..].rsplit_once(' ').unwrap().0.to_owned()),
        )
    };
    let (by_rest, from_left) = (listed("By the rest: "), listed("From the left: "));
    candidates.sort_by(|a, b| b.rest.total_cmp(&a.rest));
    assert_eq!(by_rest, Vec::from_iter(candidates.iter().map(|it| it.word.clone())));
    assert_ne!(by_rest, from_left);
    explorer.click_on("From the left: ");
    assert_eq!(explorer.text_of("Sentence"), format!("a {} in the snow", from_left[0]));
}

#[test]
fn endings_compare_failures_and_figures_take_it() {
    let mut explorer = Explorer::launch(launch());
    let (word, _) = explorer.long_word();
    let folder = tempfile::tempdir().unwrap();
    for panel in [crate::Panel::Attention, crate::Panel::Evidence] {
        let path = folder.path().join(format!("{panel:?}.svg"));
        let artefact = crate::Artefact::Figure(panel, crate::state::FigureFormat::Svg);
        explorer.0.state_mut().export(path.clone(), artefact);
        explorer.settle();
        assert!(std::fs::read_to_string(path).unwrap().contains(&format!(">{}<", word.text)));
    }
    explorer.press(Key::E);
    explorer.shows("Blocked:");
    explorer.press(Key::M);
    let usual = explorer.shows("B looks at ");
    assert!(!explorer.labels("").concat().contains(JOINER), "{usual}");
    explorer.enter("Prompt of B", "What colour is it?");
    assert!(explorer.address().contains("b-prompt=What"));
    explorer.shows("Both have 19 images");
    explorer.press(Key::G);
    explorer.click("Least sure first");
    assert!(explorer.workspace().list.has_all_failures());
    assert!(explorer.workspace().notices.errors.is_empty());
}

#[test]
fn words_cross_the_wire_as_they_are_written_and_only_the_shown_attention_does() {
    let (mut explorer, traffic) = Explorer::over_wire(launch(), Traffic::default());
    let (caption, words) = (explorer.caption(), traffic.borrow().words.clone());
    assert!(words.len() > 1 && words.iter().all(|it| caption.starts_with(it)), "{words:?}");
    assert!(explorer.decoded().trace.is_reduced);

    // Another head needs no new search.
    explorer.click("Details");
    explorer.choose("Head", "Head 2");
    assert_eq!(traffic.borrow().words, words);

    traffic.borrow_mut().drops = Some(|answer| matches!(answer, AnyAnswer::Decode(_)));
    explorer.enter("Prompt to answer", "What colour is it?");
    let so_far = traffic.borrow().words.last().cloned().unwrap();
    explorer.shows(&format!("{so_far} …"));
    assert!(explorer.labels("Caption word").is_empty());
}

#[test]
fn a_search_that_is_no_longer_wanted_stops_at_its_next_step() {
    // The explorer puts the photo's regions into the cache.
    let mut search = Explorer::launch(launch()).workspace().decoding().search().unwrap();
    let ((sender, events), (resume, resumed)) = (mpsc::channel(), mpsc::channel::<()>());
    let resumed = Mutex::new(resumed);
    let sink = move |event: Event| {
        let is_writing = matches!(event, Event::Writing(..));
        _ = sender.send(event);
        if is_writing {
            _ = resumed.lock().unwrap().recv();
        }
    };
    let lanes = Lanes::start(Host::default(), &(std::sync::Arc::new(sink) as _));
    let open = Open { data: Some(DataSource::Bundled), model: launch().model, ..Open::default() };
    lanes.put_command(Command::Open(open));
    let Ok(Event::Opened(outcome)) = events.recv() else { panic!("nothing was opened") };
    (search.image.data, search.model.device) =
        (outcome.opened.data_id().unwrap(), outcome.opened.device.id);
    let query = boustro_engine::AnyQuery::Decode(Decode { search, attention: None }.into());
    lanes.put_queries(QueryKind::Decode, vec![query]);
    assert!(matches!(events.recv(), Ok(Event::Writing(..))));
    lanes.put_queries(QueryKind::Decode, Vec::new());
    drop(resume);
    while !lanes.is_idle() {
        std::thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(events.try_iter().count(), 0);
}
