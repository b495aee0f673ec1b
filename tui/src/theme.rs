//! The glyphs, colours, panels and columns that all views share. Every state has a glyph as well as a colour.
//!
//! All text reaches the screen through [`span`], which spells out control characters.

use fleet_twin_explain::Health;
use fleet_twin_model::Duration;
use fleet_twin_model::wording::printable;
use fleet_twin_timeline::judge::Verdict;
use fleet_twin_timeline::stage::Stage;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Padding};

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const FAINT: Style = Style::new().dim();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const ACCENT: Style = Style::new().cyan().bold();
pub(crate) const GOOD: Style = Style::new().green();
pub(crate) const BUSY: Style = Style::new().yellow();
pub(crate) const WAITING: Style = Style::new().magenta();
pub(crate) const HELD: Style = Style::new().blue();
pub(crate) const BAD: Style = Style::new().red().bold();
pub(crate) const SELECTED: Style = Style::new().reversed();

/// A state's glyph, its word and its style.
pub(crate) type Indicator = (&'static str, &'static str, Style);

pub(crate) fn health(health: Health) -> Indicator {
    match health {
        Health::Idle => ("·", "idle", FAINT),
        Health::Ready => ("■", "ready", GOOD),
        Health::Held => ("○", "held", HELD),
        Health::Blocked => ("◇", "blocked", WAITING),
        Health::Updating => ("▲", "updating", BUSY),
        Health::Faulted => ("!", "faulted", BUSY.bold()),
        Health::Unknown => ("?", "unknown", ACCENT),
        Health::Failed => ("✗", "failed", BAD),
    }
}

pub(crate) fn stage(stage: Stage) -> Indicator {
    health(match stage {
        Stage::Done => Health::Ready,
        Stage::Blocked => Health::Blocked,
        Stage::Working => Health::Updating,
        Stage::Failed => Health::Failed,
    })
}

pub(crate) fn verdict(verdict: Verdict) -> Indicator {
    match verdict {
        Verdict::Passed => ("✓", "pass", GOOD),
        Verdict::Unknown => ("?", "UNKNOWN", ACCENT),
        Verdict::Failed => ("✗", "FAIL", BAD),
        Verdict::Error => ("!", "ERROR", BAD),
    }
}

pub(crate) fn span(text: impl AsRef<str>, style: Style) -> Span<'static> {
    let text = text.as_ref();
    Span::styled(
        printable(text) + &text[text.trim_end_matches(' ').len()..],
        style,
    )
}

/// Formats a duration in whole seconds, for the AGE column.
pub(crate) fn age(age: Duration) -> String {
    Duration::seconds(age.as_millis() / 1000).to_string()
}

pub(crate) fn panel(title: impl AsRef<str>) -> Block<'static> {
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(FAINT);
    block
        .padding(Padding::horizontal(1))
        .title(span(format!(" {} ", title.as_ref()), ACCENT.not_dim()))
}

/// Draws a panel, and gives the area inside it.
pub(crate) fn draw_panel(frame: &mut Frame<'_>, area: Rect, panel: Block<'_>) -> Rect {
    let inner = panel.inner(area);
    frame.render_widget(panel, area);
    inner
}

/// Draws lines from the top of `area`, with the one at `selected` marked.
pub(crate) fn draw_lines(
    frame: &mut Frame<'_>,
    area: Rect,
    lines: Vec<Line<'_>>,
    selected: Option<usize>,
) {
    for (line, row) in lines.into_iter().zip(area.rows()) {
        let is_cut = line.width() > row.width.into();
        frame.render_widget(line, row);
        if is_cut && let Some(last) = row.columns().next_back() {
            frame.render_widget("…", last);
        }
    }
    if let Some(row) = selected.and_then(|row| area.rows().nth(row)) {
        frame
            .buffer_mut()
            .set_style(row, SELECTED.not_dim().fg(ratatui::style::Color::Reset));
    }
}

/// The width of each column but the last. The widest columns shrink until they all fit in `width`.
fn column_widths(rows: &[Vec<Span<'static>>], width: u16, gap: usize) -> Vec<usize> {
    const NARROWEST: usize = 8;
    const WIDEST: usize = 60;
    let mut widths = vec![0; rows.first().map_or(0, |row| row.len() - 1)];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.width().clamp(*width, WIDEST);
        }
    }
    let room = usize::from(width).saturating_sub(gap * widths.len() + NARROWEST);
    let excess = widths.iter().sum::<usize>().saturating_sub(room);
    for _ in 0..excess {
        if let Some(widest) = widths.iter_mut().max()
            && *widest > NARROWEST
        {
            *widest -= 1;
        }
    }
    widths
}

/// Lays rows out as aligned columns.
pub(crate) fn columns(rows: Vec<Vec<Span<'static>>>, width: u16) -> Vec<Line<'static>> {
    let gap = if width < 100 { 1 } else { 2 };
    let widths = column_widths(&rows, width, gap);
    let line = |row: Vec<Span<'static>>| {
        let cells = row
            .into_iter()
            .enumerate()
            .map(|(column, cell)| match widths.get(column) {
                Some(&width) => {
                    let cell = shortened(cell, width);
                    let padding = " ".repeat((width + gap).saturating_sub(cell.width()));
                    Span::styled(cell.content.into_owned() + &padding, cell.style)
                }
                None => cell,
            });
        cells.collect()
    };
    rows.into_iter().map(line).collect()
}

/// Shortens a cell by cutting out its middle, since names tend to differ at their ends.
fn shortened(cell: Span<'static>, width: usize) -> Span<'static> {
    if cell.width() <= width {
        return cell;
    }
    let head_width = width.saturating_sub(1) / 3;
    let tail_width = width.saturating_sub(1 + head_width);
    let mut text = take_width(cell.content.chars(), head_width);
    text.push('…');
    text.extend(
        take_width(cell.content.chars().rev(), tail_width)
            .chars()
            .rev(),
    );
    Span::styled(text, cell.style)
}

/// As many of the characters as fit in `width` columns.
fn take_width(characters: impl Iterator<Item = char>, width: usize) -> String {
    let mut text = String::new();
    let mut used = 0;
    for character in characters {
        used += textwrap::core::display_width(character.encode_utf8(&mut [0; 4]));
        if used > width {
            break;
        }
        text.push(character);
    }
    text
}

/// Wraps text over as many lines as it needs. The first starts with `prefix`, and the others are indented as
/// far.
pub(crate) fn wrapped(
    prefix: Span<'static>,
    text: &str,
    style: Style,
    width: u16,
) -> Vec<Line<'static>> {
    let indent = Span::raw(" ".repeat(prefix.width()));
    let room = usize::from(width).saturating_sub(prefix.width()).max(10);
    let prefixes = std::iter::once(prefix).chain(std::iter::repeat(indent));
    let text = printable(text);
    let options = textwrap::Options::new(room);
    let lines = textwrap::wrap(
        &text,
        options.word_splitter(textwrap::WordSplitter::NoHyphenation),
    );
    prefixes
        .zip(lines)
        .map(|(prefix, line)| Line::from(vec![prefix, span(line, style)]))
        .collect()
}
