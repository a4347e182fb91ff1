"""The code blocks of docs/sites.md.

usage: sites.py HEADING [N]    prints block N (the first is 0) under that heading
"""
import pathlib
import re
import sys

PAGE = pathlib.Path(__file__).resolve().parents[2] / "docs/sites.md"


def blocks():
    """Each as (heading, text)."""
    heading = None
    for title, text in re.findall(r"(?ms)^#+ ([^\n]*)$|^```\w*\n(.*?)^```$", PAGE.read_text()):
        if title:
            heading = title
        else:
            yield heading, text


def block(heading, index=0):
    return [text for title, text in blocks() if title == heading][index]


if __name__ == "__main__":
    print(block(sys.argv[1], *map(int, sys.argv[2:])), end="")
