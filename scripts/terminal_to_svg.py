"""Turns a terminal's output on stdin into an SVG on stdout. Its argument is the terminal's width."""

import io
import sys

# scripts/picture installs rich. The linters run without it.
from rich import console, terminal_theme, text  # type: ignore[import-not-found, unused-ignore]

# Rich's own template loads a font from the web, and draws a window. The picture brings its own
# background, so it reads the same on a light page and on a dark one.
TEMPLATE = """\
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {terminal_height}">
<style>
text {{ font: {char_height}px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace }}
{styles}
</style>
<defs>{lines}</defs>
<rect width="100%" height="100%" rx="10" fill="#161b22"/>
<g transform="translate(24, 4)">{matrix}</g>
</svg>
"""
COLOURS = "484f58 ff7b72 3fb950 d29922 58a6ff d2a8ff 39c5cf e6edf3"


def rgb(digits: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(digits)
    return red, green, blue


def main() -> None:
    screen = console.Console(record=True, width=int(sys.argv[1]), file=io.StringIO())
    session = sys.stdin.read().replace("\r\n", "\n").strip("\n")
    screen.print(text.Text.from_ansi(f"\n{session}\n \n"))
    palette = [rgb(colour) for colour in COLOURS.split()]
    theme = terminal_theme.TerminalTheme(rgb("161b22"), palette[-1], palette)
    sys.stdout.write(
        screen.export_svg(theme=theme, code_format=TEMPLATE, unique_id="t")
    )


if __name__ == "__main__":
    main()
