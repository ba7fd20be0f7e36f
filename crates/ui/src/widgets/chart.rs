//! Small fixed charts, in the explorer's colours.

use std::sync::Arc;

use egui::{Color32, Context, Id, Pos2, Rect, Sense, Shape, Stroke, Ui, accesskit::Role, vec2};
use egui_plot::{
    AxisHints, Bar, BarChart, FilledArea, GridMark, HoverPosition, Line, LineStyle, Plot, Points,
    VLine,
};

use crate::{
    state::Panel,
    theme::{Palette, regular},
    widgets::{describe, soft, title},
};

const KEY_ROW_HEIGHT: f32 = 16.0;

/// The pattern of a line, which tells it from the others without colour.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Dashes {
    Solid,
    Short,
    Dots,
    Long,
}

impl Dashes {
    pub const ALL: [Self; 4] = [Self::Solid, Self::Short, Self::Dots, Self::Long];

    pub fn shapes(self, points: &[Pos2], stroke: Stroke) -> Vec<Shape> {
        match self {
            Self::Solid => vec![Shape::line(points.to_vec(), stroke)],
            Self::Short => Shape::dashed_line(points, stroke, 4.0, 2.5),
            Self::Dots => Shape::dotted_line(points, stroke.color, 4.5, 0.6 * stroke.width),
            Self::Long => Shape::dashed_line(points, stroke, 10.0, 4.0),
        }
    }

    fn style(self) -> LineStyle {
        match self {
            Self::Solid => LineStyle::Solid,
            Self::Short => LineStyle::dashed_dense(),
            Self::Dots => LineStyle::Dotted { spacing: 6.0 },
            Self::Long => LineStyle::Dashed { length: 12.0 },
        }
    }
}

/// The length of a line's sample in a key.
pub const SAMPLE_WIDTH: f32 = 24.0;
/// The opacity of a band.
pub const BAND_OPACITY: f32 = 0.2;

#[derive(Clone)]
pub struct Series {
    pub name: String,
    pub colour: Color32,
    pub dashes: Dashes,
    pub points: Vec<[f64; 2]>,
    /// The lower and upper end of each point's error bar, or none.
    pub intervals: Vec<[f64; 2]>,
    /// The lower and upper edge of a band around the line at each point, or none.
    pub band: Vec<[f64; 2]>,
}

impl Series {
    pub fn new(
        name: impl Into<String>,
        colour: Color32,
        points: impl IntoIterator<Item = [f64; 2]>,
    ) -> Self {
        let points = points.into_iter().collect();
        let (intervals, band) = Default::default();
        Self { name: name.into(), colour, dashes: Dashes::Solid, points, intervals, band }
    }
}

pub struct Chart<'a> {
    pub panel: Panel,
    pub title: &'a str,
    pub help: &'a str,
    /// What the horizontal axis is. Only a figure says so.
    pub x_label: &'a str,
    /// What a reader must know. It is shown with the chart, and goes into its figure.
    pub note: Option<&'a str>,
    /// Follows each value on the vertical axis.
    pub unit: &'a str,
    pub from_zero: bool,
    /// In a tooltip.
    pub decimals: usize,
    /// A place on the horizontal axis to draw a line at.
    pub mark: Option<f64>,
    /// For bars: the names of the places 0, 1, 2 and so on. Each series has a point at each.
    pub groups: &'a [&'a str],
    /// Whether its values are still being computed.
    pub is_partial: bool,
}

/// A chart as it was last drawn, for exporting it.
pub struct DrawnChart {
    pub title: String,
    pub x_label: String,
    pub note: String,
    pub unit: String,
    pub from_zero: bool,
    pub mark: Option<f64>,
    pub groups: Vec<String>,
    pub is_partial: bool,
    pub series: Vec<Series>,
    frame: u64,
}

impl DrawnChart {
    /// `None` unless this frame or the last has drawn it, with data.
    pub fn on_screen(context: &Context, panel: Panel) -> Option<Arc<Self>> {
        let chart: Arc<Self> = context.data(|data| data.get_temp(Id::unique(("chart", panel))))?;
        let has_data = chart.series.iter().any(|series| !series.points.is_empty());
        Some(chart).filter(|chart| has_data && chart.frame + 1 >= context.cumulative_frame_nr())
    }
}

/// Where the bar of series `index` of `count` starts and ends, in the group at `x`.
pub fn bar_span(x: f64, index: usize, count: usize) -> [f64; 2] {
    [0.05, 0.95].map(|end| x - 0.4 + 0.8 * (index as f64 + end) / count as f64)
}

impl<'a> Chart<'a> {
    pub fn new(panel: Panel, title: &'a str, help: &'a str, x_label: &'a str) -> Self {
        let (note, unit, from_zero, mark, is_partial) = Default::default();
        Self {
            panel,
            title,
            help,
            x_label,
            note,
            unit,
            from_zero,
            decimals: 1,
            mark,
            groups: &[],
            is_partial,
        }
    }

    /// Bars without axes, as high as a line of text.
    pub fn small_bars(&self, ui: &mut Ui, series: Series) {
        let (rect, response) =
            ui.allocate_exact_size(vec2(11.0 * series.points.len() as f32, 22.0), Sense::hover());
        let most = series.points.iter().map(|[_, y]| *y).fold(1.0, f64::max);
        for &[x, y] in &series.points {
            let corner = rect.left_bottom() + vec2(11.0 * x as f32, 0.0);
            let size = vec2(9.0, -(rect.height() * (y / most) as f32).max(1.0));
            ui.painter().rect_filled(Rect::from_two_pos(corner, corner + size), 1.0, series.colour);
        }
        let counts = Vec::from_iter(series.points.iter().map(|[_, y]| y.to_string())).join(", ");
        self.describe(&response, &[series]);
        response.on_hover_text(format!("{}: {counts}. {}", self.title, self.help));
    }

    /// Fills the rest of `ui`.
    pub fn lines(&self, ui: &mut Ui, series: &[Series]) {
        let horizontal =
            axis(AxisHints::new_x(), ui).formatter(|mark, _| (mark.value as f32).to_string());
        let (faint, unit, decimals) = (Palette::of(ui).faint, self.unit, self.decimals);
        let plot = self.plot(ui, horizontal).label_formatter(move |position| match position {
            HoverPosition::NearDataPoint { plot_name, position, .. } if !plot_name.is_empty() => {
                Some(format!(
                    "{plot_name}: {:.decimals$}{unit} at {}",
                    position.y, position.x as f32
                ))
            }
            _ => None,
        });
        let shown = plot.show(ui, |plot| {
            if let Some(at) = self.mark {
                plot.vline(VLine::new("", at).color(faint).style(LineStyle::dashed_dense()));
            }
            for Series { name, colour, dashes, points, intervals, band } in series {
                if band.len() > 1 {
                    let column = |pairs: &[[f64; 2]], at: usize| {
                        Vec::from_iter(pairs.iter().map(|it| it[at]))
                    };
                    let area =
                        FilledArea::new("", &column(points, 0), &column(band, 0), &column(band, 1));
                    plot.add(
                        area.fill_color(colour.gamma_multiply(BAND_OPACITY)).allow_hover(false),
                    );
                }
                // A band of one point has no width, so it is drawn as an error bar.
                let intervals = if band.len() == 1 { band } else { intervals };
                for (&[x, _], &[low, high]) in points.iter().zip(intervals) {
                    plot.line(Line::new("", vec![[x, low], [x, high]]).color(*colour).width(1.2));
                }
                let style = dashes.style();
                plot.line(Line::new(name, points.clone()).color(*colour).width(2.0).style(style));
                let radius = if points.len() > 30 { 0.0 } else { 2.5 };
                plot.points(Points::new(name, points.clone()).color(*colour).radius(radius));
            }
        });
        self.describe(&shown.response, series);
    }

    pub fn bars(&self, ui: &mut Ui, series: &[Series]) {
        let groups = self.groups;
        let marks = move |_| {
            (0..groups.len()).map(|at| GridMark { value: at as f64, step_size: 100.0 }).collect()
        };
        let name = move |mark: GridMark, _: &_| {
            groups.get(mark.value as usize).copied().unwrap_or_default().to_owned()
        };
        let plot = self
            .plot(ui, axis(AxisHints::new_x(), ui).formatter(name))
            .x_grid_spacer(marks)
            .show_grid([false, true]);
        let shown = plot.show(ui, |plot| {
            for (index, Series { name, colour, points, .. }) in series.iter().enumerate() {
                let bar = |&[x, y]: &[f64; 2]| {
                    let [from, to] = bar_span(x, index, series.len());
                    Bar::new(from.midpoint(to), y)
                        .width(to - from)
                        .fill(*colour)
                        .stroke(Stroke::NONE)
                };
                let (label, unit) = (name.clone(), self.unit.to_owned());
                let tooltip = Box::new(move |bar: &Bar, _: &BarChart| {
                    format!("{label}: {:.1}{unit}", bar.value)
                });
                plot.bar_chart(
                    BarChart::new(name, points.iter().map(bar).collect())
                        .element_formatter(tooltip),
                );
            }
        });
        self.describe(&shown.response, series);
    }

    fn plot(&self, ui: &mut Ui, horizontal: AxisHints<'a>) -> Plot<'a> {
        title(ui, self.title, self.help);
        if let Some(note) = self.note {
            ui.label(soft(ui, note).size(11.5));
        }
        let unit = self.unit;
        let vertical = axis(AxisHints::new_y(), ui)
            .formatter(move |mark, _| format!("{}{unit}", mark.value as f32));
        let plot = Plot::new(self.title)
            .height(ui.available_height())
            .allow_drag(false)
            .allow_zoom(false)
            .allow_scroll(false)
            .allow_boxed_zoom(false)
            .allow_axis_zoom_drag(false)
            .show_background(false)
            .show_crosshair(false)
            .grid_color(Palette::of(ui).line)
            .y_grid_spacer(|input| round_marks(input.bounds))
            .x_grid_spacer(|input| round_marks(input.bounds))
            .grid_spacing(4.0..=40.0)
            .custom_x_axes(vec![horizontal.label_spacing(24.0..=25.0)])
            .custom_y_axes(vec![vertical.label_spacing(13.0..=14.0).min_thickness(32.0)]);
        if self.from_zero { plot.include_y(0.0) } else { plot }
    }

    /// Screen readers get the numbers, and so does an export.
    fn describe(&self, response: &egui::Response, series: &[Series]) {
        let drawn = DrawnChart {
            title: self.title.to_owned(),
            x_label: self.x_label.to_owned(),
            note: self.note.unwrap_or_default().to_owned(),
            unit: self.unit.to_owned(),
            from_zero: self.from_zero,
            mark: self.mark,
            groups: self.groups.iter().map(|&name| name.to_owned()).collect(),
            is_partial: self.is_partial,
            series: series.to_vec(),
            frame: response.ctx.cumulative_frame_nr(),
        };
        response
            .ctx
            .data_mut(|data| data.insert_temp(Id::unique(("chart", self.panel)), Arc::new(drawn)));
        describe(response, Role::Image, || {
            let values = |series: &Series| {
                series.points.iter().map(|[_, y]| format!(" {y:.1}")).collect::<String>()
            };
            let lists = series.iter().map(|series| format!("; {}:{}", series.name, values(series)));
            format!("Chart of {}{}", self.title, lists.collect::<String>())
        });
    }
}

fn axis<'a>(hints: AxisHints<'a>, ui: &Ui) -> AxisHints<'a> {
    hints.tick_label_font(regular(11.0)).tick_label_color(Palette::of(ui).soft)
}

/// Up to six marks, a step of 1, 2 or 5 times a power of ten apart.
pub fn round_marks((low, high): (f64, f64)) -> Vec<GridMark> {
    let least = (high - low).max(1e-6) / 6.0;
    let power = 10_f64.powf(least.log10().floor());
    let step_size =
        power * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= least).unwrap_or(10.0);
    let indices = (low / step_size).ceil() as i64..=(high / step_size).floor() as i64;
    indices.map(|index| GridMark { value: index as f64 * step_size, step_size }).collect()
}

/// Where each entry of a key starts in a space of this `width`, with its name.
fn key_entries(ui: &Ui, series: &[Series], width: f32) -> Vec<(egui::Vec2, Arc<egui::Galley>)> {
    let mut at = vec2(0.0, 0.0);
    let entries = series.iter().map(|series| {
        let name =
            ui.painter().layout_no_wrap(series.name.clone(), regular(12.0), Palette::of(ui).soft);
        if at.x > 0.0 && at.x + SAMPLE_WIDTH + 5.0 + name.size().x > width {
            at = vec2(0.0, at.y + KEY_ROW_HEIGHT);
        }
        let start = at;
        at.x += SAMPLE_WIDTH + 17.0 + name.size().x;
        (start, name)
    });
    entries.collect()
}

pub fn key_height(ui: &Ui, series: &[Series], width: f32) -> f32 {
    key_entries(ui, series, width).last().map_or(0.0, |(start, _)| start.y + KEY_ROW_HEIGHT)
}

/// Says which line is which, in as many rows as that takes.
pub fn key(ui: &mut Ui, series: &[Series]) {
    let width = ui.available_width();
    let (rect, response) =
        ui.allocate_exact_size(vec2(width, key_height(ui, series, width)), Sense::hover());
    for (Series { colour, dashes, .. }, (start, name)) in
        series.iter().zip(key_entries(ui, series, width))
    {
        let left = rect.min + start + vec2(0.0, KEY_ROW_HEIGHT / 2.0);
        let sample = [left, left + vec2(SAMPLE_WIDTH, 0.0)];
        ui.painter().extend(dashes.shapes(&sample, Stroke::new(2.5, *colour)));
        ui.painter().galley(left + vec2(SAMPLE_WIDTH + 5.0, -name.size().y / 2.0), name, *colour);
    }
    describe(&response, Role::Label, || {
        format!("Key: {}", Vec::from_iter(series.iter().map(|it| it.name.as_str())).join("; "))
    });
}
