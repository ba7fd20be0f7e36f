//! Snapshot tests of the six views. A snapshot lists a view's widgets as text: role, name and
//! position.
//!
//! Unlike pixels, these are the same on every graphics driver. Digits are masked, because the last
//! ones of a score depend on the processor. To accept a change, run with `UPDATE_SNAPSHOTS=1` and
//! read the difference in `snapshots/`.

use std::fs;

use super::*;

/// Positions are rounded to this many points, so that a wider digit moves nothing.
const GRID: f32 = 20.0;

fn describe(explorer: &Explorer) -> String {
    let mut text = String::new();
    for node in explorer.0.root().children_recursive() {
        let widget = node.accesskit_node();
        let Some(name) = widget.label().or(widget.value()) else { continue };
        // The command of the Train form has this machine's paths.
        if widget.role() == Role::TextRun
            || name.starts_with("boustro train")
            || !widget.has_bounds()
        {
            continue;
        }
        let mut name: Vec<_> =
            name.chars().map(|c| if c.is_ascii_digit() { '#' } else { c }).collect();
        name.dedup_by(|a, b| (*a, *b) == ('#', '#'));
        let [x, y] = [node.rect().left(), node.rect().top()].map(|at| (at / GRID).round() * GRID);
        let state = if widget.is_disabled() { " (disabled)" } else { "" };
        text += &format!(
            "{x:>4} {y:>4} {:?}{state}: {}\n",
            widget.role(),
            String::from_iter(name).trim_end()
        );
    }
    text
}

#[test]
fn the_six_views_are_as_in_their_snapshots() {
    let launch = Launch { device: boustro_ops::DeviceChoice::Cpu, ..Launch::default() };
    let mut explorer = Explorer::launch(launch);
    for (_, name, key) in View::ALL {
        explorer.press(key);
        let file = project("crates/ui/src/tests/snapshots").join(name.to_lowercase() + ".txt");
        let shown = describe(&explorer);
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            fs::write(&file, &shown).unwrap();
        }
        let stored = fs::read_to_string(&file).unwrap();
        let first_difference =
            shown.lines().zip(stored.lines()).find(|(shown, stored)| shown != stored);
        assert_eq!(
            (first_difference, shown.lines().count()),
            (None, stored.lines().count()),
            "{name}"
        );
    }
}
