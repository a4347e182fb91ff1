"""The plot of docs/performance.md, as SVG: a panel for each figure, against the number of hosts."""
import math

from fleet_events import SETUPS
from fleet_report import sizes_of

PANELS = (("job", "packets", "First job: packets at the SA"),
          ("again", "packets", "The job again: packets at the SA"),
          ("job", "cpu_ms", "First job: OpenSM's CPU, ms"))
# Colours that the colour-blind can tell apart.
STYLES = {"none": 'stroke="#777"', "stock": 'stroke="#d55e00"', "ours": 'stroke="#0072b2"'}
PANEL_WIDTH, HEIGHT = 290, 290
LEFT, RIGHT, TOP, BOTTOM = 58, 275, 36, 216


def text(x, y, words, anchor="middle"):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def line(points, style):
    return f'<polyline points="{" ".join(f"{x:.0f},{y:.0f}" for x, y in points)}" {style}/>'


def series(points, name):
    return line(points, f'{STYLES[name]} stroke-width="2" fill="none"')


def panel(results, event, figure, title):
    sizes = sizes_of(results)
    most = max(1, *(costs[event][figure] for each in results.values() for costs in each.values()))
    step = next(step for power in range(10) for digit in (1, 2, 5)
                if (step := digit * 10 ** power) * 5 >= most)
    ticks = range(0, math.ceil(most / step) * step + 1, step)

    def place(size, value):
        return LEFT + (RIGHT - LEFT) * size / sizes[-1], BOTTOM - (BOTTOM - TOP) * value / ticks[-1]

    yield text((LEFT + RIGHT) / 2, TOP - 16, title)
    yield text((LEFT + RIGHT) / 2, BOTTOM + 34, "hosts")
    for tick in ticks:
        yield line((place(0, tick), place(sizes[-1], tick)), 'stroke="#ddd"')
        yield text(LEFT - 6, place(0, tick)[1] + 4, f"{tick:,}", "end")
    for size in 0, *sizes:
        yield text(place(size, 0)[0], BOTTOM + 17, size)
    for name, by_size in results.items():
        points = [place(size, by_size[size][event][figure]) for size in sorted(by_size)]
        yield series(points, name)
        for x, y in points:
            yield f'<circle cx="{x:.0f}" cy="{y:.0f}" r="3" fill="#fff" {STYLES[name]}/>'


def plot(results):
    width = PANEL_WIDTH * len(PANELS)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{HEIGHT}" '
             f'viewBox="0 0 {width} {HEIGHT}" font-family="sans-serif" font-size="12">',
             f'<rect width="{width}" height="{HEIGHT}" fill="#fff"/>']
    for index, shown in enumerate(PANELS):
        parts += [f'<g transform="translate({index * PANEL_WIDTH})">', *panel(results, *shown),
                  "</g>"]
    for index, name in enumerate(results):
        x, y = 60 + 155 * index, HEIGHT - 16
        parts += [series(((x, y), (x + 26, y)), name),
                  text(x + 32, y + 4, SETUPS[name].title, "start")]
    return "\n".join([*parts, "</svg>\n"])
