"""Checks the manual's links, samples and commands: pages_test.py [PAGE...], where a page is `retry` or docs/retry.md.

A `yaml` block is a whole policy, a `yaml scenario` block is a scenario file, and a `yaml other` block is not Seawall's.
"""

import functools
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import yaml  # type: ignore[import]

from manual import PROJECT, Block, Page, check, seawall

MAXIMUM_PAGES = 40
BAD_FILE = 2  # the exit status; 1 is for findings and failed expectations
# The program, at the start of a command or after what runs it.
COMMAND = re.compile(r"(?:^|[|;&(]|\bsudo|\bexec|\s--)\s*(?:\w+=\S*\s+)*(?:\S*/)?seawall +(.*?)(?=[|;&)]|\d?>|$)")

Problems = Iterator[tuple[int, str]]
page_at = functools.cache(Page)


def broken_links(page: Page) -> Problems:
    for line, link in page.links():
        if re.match(r"[a-z]+:", link):
            continue
        name, _, anchor = unquote(link).partition("#")
        target = (page.path.parent / name).resolve() if name else page.path
        if not target.exists():
            yield line, f"{link}: there is no such file"
        elif anchor and target.suffix == ".md" and anchor not in page_at(target).anchors():
            yield line, f"{link}: there is no such heading"


def play(scenario: str, folder: Path) -> subprocess.CompletedProcess[str]:
    """Simulates it against a policy that has the dependencies which it names."""
    parsed = yaml.safe_load(scenario)
    if parsed.pop("target", None):  # only a drill takes one, and it would send real load there
        for dependency in parsed.get("dependencies", {}).values():
            dependency.pop("listen", None)
            dependency.pop("upstream", None)
        scenario = json.dumps(parsed)
    names = [*parsed.get("dependencies", {}), *(fault.get("dependency") for fault in parsed.get("faults", []))]
    names = [name for name in dict.fromkeys(names) if name] or ["backend"]
    endpoints = [f"http://127.0.0.1:{port}" for port in range(9001, 9005)]
    policy = {"dependencies": {name: {"endpoints": endpoints} for name in names},
              "routes": [*({"prefix": f"/{name}", "to": name} for name in names[1:]), {"prefix": "/", "to": names[0]}]}
    (folder / "policy.json").write_text(json.dumps(policy))
    (folder / "sample.yaml").write_text(scenario)
    return seawall("simulate", "policy.json", "--alone", "--scenario", "sample.yaml", folder=folder)


def bad_sample(block: Block, folder: Path) -> Problems:
    try:
        if block.kind == "json":
            rest = block.text.strip()
            while rest:  # a log has several values
                rest = rest[json.JSONDecoder().raw_decode(rest)[1]:].lstrip()
        elif block.kind == "yaml other":
            list(yaml.safe_load_all(block.text))
        elif block.kind in ("yaml", "yaml scenario"):
            result = check(block.text, folder) if block.kind == "yaml" else play(block.text, folder)
            if result.returncode not in range(BAD_FILE):
                yield block.line, f"this does not load:\n{result.stdout.rstrip()}"
        elif re.match(r"ya?ml", block.kind):
            yield block.line, f"`{block.kind}` should be `yaml`, `yaml scenario` or `yaml other`"
    except (json.JSONDecodeError, yaml.YAMLError) as error:
        yield block.line, f"this does not parse: {error}"


@functools.cache
def help_for(*command: str) -> tuple[list[str], dict[str, bool]]:
    """Its subcommands, and for each flag whether it takes a value."""
    options, _, subcommands = seawall(*command, "--help").stdout.partition("\nSubcommands:")
    listed = re.findall(r"^ {2,4}(-[-\w,]+)( [A-Z]{2,}\b| [^\sA-Z])?", options, re.M)
    return (re.findall(r"^  (\w[-\w]*)", subcommands, re.M),
            {flag: bool(value) for flags, value in listed for flag in flags.split(",")})


def unknown_words(words: list[str]) -> Iterator[str]:
    command: list[str] = []
    subcommands, flags = help_for()
    rest = iter(words)
    for word in rest:
        flag, has_value, _ = word.partition("=")
        if re.match(r"--?[a-z]", word):
            if flag not in flags:
                yield f"`{' '.join(['seawall', *command])}` has no flag {flag}"
            elif flags[flag] and not has_value:
                next(rest, None)
        elif word in subcommands:
            command.append(word)
            subcommands, own_flags = help_for(*command)
            flags = flags | own_flags
        elif subcommands:
            yield f"`{' '.join(['seawall', *command])}` has no subcommand {word}"
            return


def bad_commands(block: Block) -> Problems:
    for found in re.finditer(r"^(?:.*\\\n)*.+", block.text, re.M):
        line, text = block.line + block.text.count("\n", 0, found.start()), found[0].replace("\\\n", " ")
        if block.kind == "console" and not text.startswith("$ "):
            continue
        unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", "TEXT", text.removeprefix("$ "))
        for arguments in COMMAND.findall(re.sub(r"(^|\s)#.*", "", unquoted)):
            yield from ((line, problem) for problem in unknown_words(shlex.split(arguments)))


def page_problems(page: Page, folder: Path) -> Problems:
    yield from broken_links(page)
    for block in page.blocks:
        yield from bad_commands(block) if block.kind in ("sh", "console") else bad_sample(block, folder)


def manual_problems(pages: list[Path]) -> Iterator[str]:
    if len(pages) > MAXIMUM_PAGES:
        yield f"docs: there are {len(pages)} pages, and the maximum is {MAXIMUM_PAGES}"
    linked = {link.partition("#")[0] for _, link in page_at(PROJECT / "README.md").links()}
    yield from (f"README.md: there is no link to docs/{page.name}"
                for page in pages if f"docs/{page.name}" not in linked)
    named = subprocess.run(["grep", "-rInoE", "--exclude-dir=node_modules", r"docs/[a-z0-9-]+\.md", "bench", "cmake",
                            "deploy", "dev", "examples", "include", "src", "tests", "web", "CMakeLists.txt"],
                           cwd=PROJECT, stdout=subprocess.PIPE, text=True, check=True)
    for mention in named.stdout.splitlines():
        place, _, name = mention.rpartition(":")
        if not (PROJECT / name).exists():
            yield f"{place}: {name}: there is no such page"


def main(names: list[str]) -> int:
    docs = sorted(PROJECT.glob("docs/*.md"))
    pages = {path.stem: path for path in [*sorted(PROJECT.glob("*.md")), *docs]}
    wanted = [Path(name).stem for name in names]
    problems = [f"{name}: there is no such page" for name in wanted if name not in pages]
    with tempfile.TemporaryDirectory() as folder:
        for name, path in pages.items():
            if name in wanted or not wanted:
                problems += [f"{path.relative_to(PROJECT)}:{line}: {problem}"
                             for line, problem in sorted(page_problems(page_at(path), Path(folder)))]
    if not wanted:
        problems += manual_problems(docs)
    print(*problems, f"Problems: {len(problems)}", sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
