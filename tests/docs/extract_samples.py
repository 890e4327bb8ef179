"""Gathers every C++ block of the given pages into one translation unit: extract_samples.py OUTPUT PAGE...

CONTRIBUTING.md says how to write a block.
"""

import re
import sys
from pathlib import Path

PIECE = re.compile(r"<!-- cpp:(?P<hidden>.*?)-->|^ *```(?:cpp|c\+\+)(?P<file> file)?\n(?P<block>.*?)^ *```", re.M | re.S)
INCLUDE = re.compile(r"^ *#include.*$", re.M)


def translate(page: Path, number: int, includes: dict[str, None]) -> str:
    text = page.read_text(encoding="utf-8")
    declarations, statements = [], []
    for piece in PIECE.finditer(text):
        kind = "block" if piece["hidden"] is None else "hidden"
        includes.update(dict.fromkeys(INCLUDE.findall(piece[kind])))
        line = text.count("\n", 0, piece.start(kind)) + 1
        code = f'#line {line} "{page}"\n{INCLUDE.sub("", piece[kind])}\n'
        if kind == "hidden" or piece["file"]:
            declarations.append(code)
        elif "co_await" in code:
            statements.append(f"{{\n(void)[&]() -> boost::asio::awaitable<void> {{\n{code}}};\n")
        else:
            statements.append(f"{{\n{code}")
    body = "".join(statements) + "}" * len(statements)
    return f"namespace page_{number} {{\n{''.join(declarations)}void samples() {{\n{body}}}\n}}\n"


def main(output: Path, pages: list[Path]) -> None:
    includes: dict[str, None] = {'#include "docs/assumed.hpp"': None}
    code = "".join(translate(page, number, includes) for number, page in enumerate(pages))
    output.write_text("\n".join([*includes, code]), encoding="utf-8")


main(Path(sys.argv[1]), [Path(page) for page in sys.argv[2:]])
