//! How things look: glyphs, colours, panels and columns. Every state has a glyph as well as a colour.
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
pub(crate) type Mark = (&'static str, &'static str, Style);

pub(crate) fn health(health: Health) -> Mark {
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

pub(crate) fn stage(stage: Stage) -> Mark {
    health(match stage {
        Stage::Done => Health::Ready,
        Stage::Blocked => Health::Blocked,
        Stage::Working => Health::Updating,
        Stage::Failed => Health::Failed,
    })
}

pub(crate) fn verdict(verdict: Verdict) -> Mark {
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

/// As kubectl's AGE column.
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
pub(crate) fn open(frame: &mut Frame<'_>, area: Rect, panel: Block<'_>) -> Rect {
    let inner = panel.inner(area);
    frame.render_widget(panel, area);
    inner
}

/// Draws lines from the top of `area`, with the one at `selected` marked.
pub(crate) fn list(
    frame: &mut Frame<'_>,
    area: Rect,
    lines: Vec<Line<'_>>,
    selected: Option<usize>,
) {
    for (line, row) in lines.into_iter().zip(area.rows()) {
        let is_cut = line.width() > row.width.into();
        frame.render_widget(line, row);
        if let Some(last) = row.columns().next_back().filter(|_| is_cut) {
            frame.render_widget("…", last);
        }
    }
    if let Some(row) = selected.and_then(|row| area.rows().nth(row)) {
        frame
            .buffer_mut()
            .set_style(row, SELECTED.not_dim().fg(ratatui::style::Color::Reset));
    }
}

/// Rows as aligned columns. The widest give way until all but the last fit in `width`.
pub(crate) fn columns(rows: Vec<Vec<Span<'static>>>, width: u16) -> Vec<Line<'static>> {
    const NARROWEST: usize = 8;
    let mut widths = vec![0; rows.first().map_or(0, |row| row.len() - 1)];
    for row in &rows {
        widths
            .iter_mut()
            .zip(row)
            .for_each(|(width, cell)| *width = cell.width().clamp(*width, 60));
    }
    let gap = if width < 100 { 1 } else { 2 };
    let room = usize::from(width).saturating_sub(gap * widths.len() + NARROWEST);
    for _ in room..widths.iter().sum() {
        widths
            .iter_mut()
            .filter(|width| **width > NARROWEST)
            .max()
            .into_iter()
            .for_each(|width| *width -= 1);
    }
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

/// Cut in the middle, since names tend to differ at their ends.
fn shortened(cell: Span<'static>, width: usize) -> Span<'static> {
    if cell.width() <= width {
        return cell;
    }
    let fitting = |letters: &mut dyn Iterator<Item = char>, room: usize| {
        let mut used = 0;
        let fits = |letter: &char| {
            used += textwrap::core::display_width(letter.encode_utf8(&mut [0; 4]));
            used <= room
        };
        letters.take_while(fits).collect::<Vec<char>>()
    };
    let head = fitting(&mut cell.content.chars(), width.saturating_sub(1) / 3);
    let tail = fitting(
        &mut cell.content.chars().rev(),
        width.saturating_sub(1 + width.saturating_sub(1) / 3),
    );
    Span::styled(
        head.into_iter()
            .chain(['…'])
            .chain(tail.into_iter().rev())
            .collect::<String>(),
        cell.style,
    )
}

/// Text over as many lines as it needs, the first after `lead` and the rest indented as far.
pub(crate) fn wrapped(
    lead: Span<'static>,
    text: &str,
    style: Style,
    width: u16,
) -> Vec<Line<'static>> {
    let indent = Span::raw(" ".repeat(lead.width()));
    let room = usize::from(width).saturating_sub(lead.width()).max(10);
    let leads = std::iter::once(lead).chain(std::iter::repeat(indent));
    let (text, options) = (printable(text), textwrap::Options::new(room));
    let lines = textwrap::wrap(
        &text,
        options.word_splitter(textwrap::WordSplitter::NoHyphenation),
    );
    leads
        .zip(lines)
        .map(|(lead, line)| Line::from(vec![lead, span(line, style)]))
        .collect()
}
