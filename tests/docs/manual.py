"""Reads the manual's pages, and loads the policies in them. SEAWALL in the environment names the binary."""

import os
import re
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path

SEAWALL = Path(os.environ["SEAWALL"]).resolve()
PROJECT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"^ *(?P<fence>`{3,})(?P<kind>[^`\n]*)\n(?P<text>.*?)^ *(?P=fence) *$", re.M | re.S)


@dataclass
class Block:
    kind: str  # what follows the opening fence
    text: str
    line: int  # of its first line of text


def blank(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", found[0])


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = path.read_text(encoding="utf-8")
        self.blocks = [Block(found["kind"].strip(), textwrap.dedent(found["text"]), self.line_at(found.start("text")))
                       for found in FENCE.finditer(self.text)]
        # Blocks and comments become spaces, so that positions stay the same.
        self.prose = re.sub(r"<!--.*?-->", blank, FENCE.sub(blank, self.text), flags=re.S)

    def line_at(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def links(self) -> list[tuple[int, str]]:
        prose = re.sub(r"(`+)[^`]+\1", blank, self.prose)
        found = re.finditer(r'\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)|\b(?:src|href)="([^"]+)"', prose, re.M)
        return [(self.line_at(link.start()), link[1] or link[2] or link[3]) for link in found]

    def anchors(self) -> set[str]:
        """As GitHub makes them: lower case, no punctuation, hyphens for spaces, and a number after a repeated one."""
        anchors: set[str] = set()
        for heading in re.findall(r"^#{1,6} +(.*?)(?: +#+)? *$", self.prose, re.M):
            words = re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", heading)
            anchor = first = re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")
            repeats = 0
            while anchor in anchors:
                repeats += 1
                anchor = f"{first}-{repeats}"
            anchors.add(anchor)
        return anchors | set(re.findall(r'<a (?:id|name)="([^"]+)"', self.prose))


def supply_files(policy: str, folder: Path) -> None:
    """Makes the certificates, keys, pages and lists that a sample names."""
    if not (folder / "dummy.key").exists():
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", "/CN=localhost", "-days", "365", "-keyout", "dummy.key", "-out", "dummy.pem"],
                       cwd=folder, check=True, capture_output=True)
    certificate = (folder / "dummy.pem").read_text()
    for key, name in re.findall(r"\b(cert|key|\w*file|error_page): +(\w[\w/-]*\.[\w.]+)", policy):
        if key == "key":
            content = (folder / "dummy.key").read_text()
        elif key in ("file", "error_page"):
            content = "127.0.0.1:9001\n"
        else:
            content = certificate
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def dummy_variables(policy: str) -> dict[str, str]:
    def value(name: str, number: int) -> str:
        if re.search(r"(^|_)(IP|HOST|ADDRESS)$", name):
            return "127.0.0.1"
        if re.search(r"(^|_)(URL|WEBHOOK)$", name):
            return "http://127.0.0.1:9000"
        return str(7000 + number) if name.endswith("PORT") else "0123456789abcdef" * 4

    return {name: value(name, number) for number, name in enumerate(re.findall(r"\$\{(\w+)\}", policy))}


def seawall(*arguments: str, folder: Path = PROJECT, policy: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(SEAWALL), *arguments], cwd=folder, env=os.environ | dummy_variables(policy), text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)


def check(policy: str, folder: Path, *options: str) -> subprocess.CompletedProcess[str]:
    supply_files(policy, folder)
    (folder / "sample.yaml").write_text(policy)
    return seawall("check", *options, "sample.yaml", folder=folder, policy=policy)
