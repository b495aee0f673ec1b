#!/usr/bin/env python3
"""Writes docs/tui.svg: the TUI's real screen, in the middle of a 300-cluster CNI upgrade.

Usage: scripts/tui_picture.py [FLEET_TWIN [OUTPUT]]

It needs tmux and the `rich` package. The same program gives the same bytes.
"""

import html
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

ROOT = Path(__file__).resolve().parent.parent
SCENARIO = ROOT / "tui/tests/scenarios/transition.yaml"
COLUMNS, ROWS = 112, 33
PATIENCE_SECONDS = 120
# Keys, and what the screen shows once they have done their work.
TOUR = [
    ("", "paused"),
    ("n", "does not hold"),
    ("n", " fails"),
    (":goto 3:00\r", "paused  5x  3:00.0"),
]

CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 18, 12
THEME = TerminalTheme(
    background=(22, 25, 33),
    foreground=(215, 220, 230),
    normal=[
        (22, 25, 33),
        (255, 95, 105),
        (110, 205, 125),
        (240, 195, 85),
        (100, 160, 255),
        (185, 140, 235),
        (90, 205, 220),
        (215, 220, 230),
    ],
)


def capture(program: Path) -> str:
    """The screen after the tour, with its colours, from a tmux server of our own."""
    environment = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
    with tempfile.TemporaryDirectory() as folder:

        def tmux(*arguments: str) -> str:
            command = ["tmux", "-u", "-f", os.devnull, "-S", f"{folder}/socket"]
            return subprocess.check_output(
                [*command, *arguments], encoding="utf-8", env=environment
            )

        size = ["-x", str(COLUMNS), "-y", str(ROWS)]
        run = [str(program), "run", str(SCENARIO), "--tui", "--paused"]
        tmux("new-session", "-d", *size, *run)
        try:
            for keys, expected in TOUR:
                tmux("send-keys", "-l", keys)
                deadline = time.monotonic() + PATIENCE_SECONDS
                while not (
                    expected in (screen := tmux("capture-pane", "-p"))
                    and screen == tmux("capture-pane", "-p")
                ):
                    if time.monotonic() > deadline:
                        sys.exit(f"the screen never showed `{expected}`:\n{screen}")
                    time.sleep(0.1)
            return tmux("capture-pane", "-p", "-e")
        finally:
            tmux("kill-server")


def elements(screen: str) -> Iterator[str]:
    """Every character has its own place, so that the grid holds in any font."""
    column, row = 0, 0
    for text, style, _ in Text.from_ansi(screen).render(Console()):
        if text == "\n":
            column, row = 0, row + 1
            continue
        left, top = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
        column += len(text)
        ink = style.color.get_truecolor(THEME) if style and style.color else None
        fill = (ink or THEME.foreground_color).hex
        if style and style.reverse:
            size = f'width="{len(text) * CELL_WIDTH}" height="{CELL_HEIGHT}"'
            yield f'<rect x="{left}" y="{top}" {size} fill="{fill}"/>'
            fill = THEME.background_color.hex
        places = [left + i * CELL_WIDTH for i, glyph in enumerate(text) if glyph != " "]
        if places:
            x = " ".join(map(str, places))
            look = ' font-weight="bold"' if style and style.bold else ""
            look += ' opacity=".55"' if style and style.dim else ""
            glyphs = html.escape(text.replace(" ", ""))
            yield f'<text x="{x}" y="{top + 14}" fill="{fill}"{look}>{glyphs}</text>'


def main() -> None:
    defaults = [ROOT / "target/debug/fleet-twin", ROOT / "docs/tui.svg"]
    program, output = [*map(Path, sys.argv[1:]), *defaults[len(sys.argv) - 1 :]]
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, ROWS * CELL_HEIGHT + 2 * MARGIN
    background = THEME.background_color.hex
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="15" '
        'style="font-variant-ligatures:none">'
    )
    lines = [
        head,
        "<title>The fleet view of fleet-twin during a CNI upgrade</title>",
        f'<rect width="{width}" height="{height}" rx="8" fill="{background}"/>',
        *elements(capture(program.resolve())),
        "</svg>\n",
    ]
    output.write_text("\n".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
