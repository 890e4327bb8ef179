"""The README, the tutorial and the recipes work as they are written, and troubleshooting covers every reason."""

import json
import re
import tempfile
import unittest
from pathlib import Path

import yaml  # type: ignore[import]

from manual import PROJECT, Block, Page, check
from reader import Reader, matches

RECIPES = Page(PROJECT / "docs/recipes.md")


def sections(page: Page) -> dict[str, list[Block]]:
    headings = [(page.line_at(found.start()), found[1]) for found in re.finditer(r"^## (.*)", page.prose, re.M)]
    blocks: dict[str, list[Block]] = {title: [] for _, title in headings}
    for block in page.blocks:
        blocks[max(heading for heading in headings if heading[0] < block.line)[1]].append(block)
    return blocks


class Case(unittest.TestCase):
    def folder(self) -> Path:
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def follow(self, page: Page, blocks: list[Block]) -> None:
        reader = Reader(page, self.folder())
        try:
            reader.follow(blocks)
        finally:
            reader.close()


class FirstSteps(Case):
    def test_the_readme(self) -> None:
        page = Page(PROJECT / "README.md")
        self.follow(page, page.blocks)

    def test_the_tutorial(self) -> None:
        page = Page(PROJECT / "docs/tutorial.md")
        self.follow(page, page.blocks)

    def test_only_figures_and_what_is_left_out_may_differ(self) -> None:
        self.assertTrue(matches("BETTER  75.4%\n...\n0 failed, in 5 s", "BETTER 80%\nSAME\n0 failed, in 12 s\n"))
        for shown, printed in [("0 failed", "1 failed"), ("HTTP/1.1 200 ...", "HTTP/1.1 502 x"), ("", "error"),
                               ("a ... b", "b a"), ("200", "200 429")]:
            self.assertFalse(matches(shown, printed), shown)


class Recipes(Case):
    def setUp(self) -> None:
        self.recipes = sections(RECIPES)
        self.before = self.recipes.pop("Trying a recipe")
        self.between = self.recipes.pop("Between recipes")
        self.policies = {title: next(block.text for block in blocks if block.kind == "yaml")
                         for title, blocks in self.recipes.items()}

    def test_each_is_clean(self) -> None:
        for title, policy in self.policies.items():
            with self.subTest(title):
                report = json.loads(check(policy, self.folder(), "--json").stdout)["files"][0]
                self.assertEqual((report["errors"], report["findings"]), ([], []))

    def test_each_works(self) -> None:
        for title, blocks in self.recipes.items():
            with self.subTest(title):
                self.follow(RECIPES, self.before + blocks)

    def test_one_can_follow_another(self) -> None:
        first = next(iter(self.recipes.values()))
        self.follow(RECIPES, self.before + first + self.between + first)

    def test_copies_of_the_examples_equal_them(self) -> None:
        copies = {example: policy for policy in self.policies.values()
                  if (example := PROJECT / "examples" / policy.split()[1]).exists()}
        self.assertEqual({example.name for example in copies}, set(re.findall(r"examples/(\w+\.yaml)", RECIPES.text)))
        for example, policy in copies.items():
            self.assertEqual(yaml.safe_load(policy), yaml.safe_load(example.read_text()))


class Troubleshooting(unittest.TestCase):
    page = (PROJECT / "docs/troubleshooting.md").read_text()

    def names(self, file: str, enum: str) -> list[str]:
        body = (PROJECT / file).read_text().partition(f"enum class {enum} ")[2].partition("};")[0]
        return re.findall(r"^ +(\w+),", body, re.M)

    def test_has_a_section_for_each_reason_of_the_sidecar(self) -> None:
        endings = self.names("src/route/ending.hpp", "ending")
        self.assertCountEqual(re.findall(r"^### `(\w+)`$", self.page, re.M), endings[endings.index("rate_limited"):])

    def test_names_each_reason_of_the_library(self) -> None:
        reasons = self.names("include/seawall/outcome.hpp", "reason")
        self.assertIn("cancelled", reasons)
        self.assertEqual([reason for reason in reasons if f"`{reason}`" not in self.page], [])

    def test_lists_each_reason_of_the_admin_port(self) -> None:
        source = "".join(file.read_text() for file in PROJECT.glob("src/admin/*.?pp"))
        table = self.page.partition("\n## A command fails")[2].partition("|---|---|")[2].partition("\n\n")[0]
        listed = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", table, re.M)))
        self.assertCountEqual(listed, set(re.findall(r'problem_reply\(\s*\d+,\s*"(\w+)"', source)))


if __name__ == "__main__":
    unittest.main(buffer=True)
