"""What the compiler tells a user: about mistakes, about an old compiler, and nothing about the first examples."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent


def gcc(*arguments, source=None):
    command = ["g++", "-std=c++20", f"-I{ROOT}/include", *arguments]
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.run(command, input=source, capture_output=True, text=True, env=environment, check=False)


class Messages(unittest.TestCase):
    def test_each_mistake_is_refused_with_what_to_do(self):
        file = HERE / "mistakes.cpp"
        marks = (re.search(r"// error: (.*)", line) for line in file.read_text().splitlines())
        wanted = {number + 2: mark[1] for number, mark in enumerate(marks) if mark}

        # GCC names the user's line, and then gives the errors that come from it.
        errors, at = {}, None
        for line in gcc("-fsyntax-only", "-ftemplate-backtrace-limit=0", file).stderr.splitlines():
            if place := re.match(r".*mistakes\.cpp:(\d+):\d+: +(required from here|error)", line):
                at = int(place[1])
            if ": error: " in line:
                errors.setdefault(at, []).append(line)

        self.assertEqual(sorted(errors), sorted(wanted), errors)
        for number, text in wanted.items():
            self.assertIn(text.removeprefix("only: "), errors[number][0], f"line {number}")
            if text.startswith("only: "):
                self.assertEqual(errors[number][1:], [], f"line {number}")

    def test_the_first_examples_run_as_they_are_pasted(self):
        for page in ("README.md", "docs/library.md"):
            with self.subTest(page), tempfile.TemporaryDirectory() as folder:
                example = re.search(r"```cpp.*?\n(.*?)```", (ROOT / page).read_text(), re.S)[1]
                built = gcc("-Wall", "-Wextra", "-Werror", "-xc++", "-", "-xnone", os.environ["LIBRARY"], "-pthread",
                            "-o", f"{folder}/example", source=example)
                self.assertEqual(built.returncode, 0, built.stderr)
                self.assertEqual(subprocess.check_output([f"{folder}/example"], text=True, timeout=30), "100\n")

    def test_a_co_await_that_this_gcc_would_miscompile_is_warned_of(self):
        source = """#include <seawall/async.hpp>
            #include "engine/task.hpp"
            seawall::owned_task pay(seawall::async_pipeline bank, std::string who, std::stop_token stop) {
                auto named = [who](seawall::attempt&, auto) {};
                (void)co_await bank.awaitable<int>(seawall::idempotent, [who](seawall::attempt&, auto) {});
                (void)co_await bank.awaitable<int>({.stop = stop}, named);
                (void)co_await bank.awaitable<int>(seawall::idempotent, named);
                auto call = bank.awaitable<int>({.stop = stop}, named);
                (void)co_await call;
            }"""
        built = gcc("-fsyntax-only", f"-I{ROOT}/tests", "-xc++", "-", source=source)
        self.assertEqual(built.returncode, 0, built.stderr)
        warned = set(re.findall(r"<stdin>:(\d+):\d+: warning: .*name the call first", built.stderr))
        self.assertEqual(warned, {"5", "6"} if int(gcc("-dumpversion").stdout.split(".")[0]) < 13 else set())

    def test_an_old_standard_is_the_first_error(self):
        errors = gcc("-std=c++17", "-fsyntax-only", "-xc++", "-", source="#include <seawall/seawall.hpp>").stderr
        self.assertIn("-std=c++20", re.search(r"error: .*", errors)[0])

    def test_an_old_compiler_is_told_which_it_needs(self):
        for name, version, accepted in (("Clang", "14.0.6", False), ("Clang", "15.0.6", False), ("Clang", "16.0.6", True),
                                        ("GNU", "10.2.1", False), ("GNU", "11.3.0", True)):
            said = subprocess.run(["cmake", f"-DCMAKE_CXX_COMPILER_ID={name}", f"-DCMAKE_CXX_COMPILER_VERSION={version}",
                                   "-P", HERE / "check_compiler.cmake"], capture_output=True, text=True, check=False)
            self.assertEqual(said.returncode == 0, accepted, version)
            self.assertEqual("needs GCC 11 or Clang 16" in said.stderr, not accepted, said.stderr)


if __name__ == "__main__":
    unittest.main()
