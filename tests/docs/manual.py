"""Checks README.md and docs/ against the code.

    manual.py extract SOURCE DEPFILE   writes every `cpp` block into one C++ file
    manual.py check PROGRAM            runs the examples, and looks up the tests that the pages name

A `cpp` block is run if the next block is an `output` one, which holds its expected output.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

FENCE = re.compile(r"^ *```(?P<language>\w*)\n(?P<text>.*?)^ *```$", re.MULTILINE | re.DOTALL)
INCLUDE = re.compile(r"^#include .*$", re.MULTILINE)
MAIN = re.compile(r"^(int main\(\) \{$.*?^)\}$", re.MULTILINE | re.DOTALL)


@dataclass
class Example:
    page: Path
    line: int
    code: str
    output: str | None

    @property
    def location(self) -> str:
        return f"{self.page.relative_to(ROOT)}:{self.line}"


def find_examples() -> Iterator[Example]:
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        blocks = list(FENCE.finditer(text))
        for block, next_block in zip_longest(blocks, blocks[1:]):
            if block["language"] == "cpp":
                output = next_block["text"] if next_block and next_block["language"] == "output" else None
                yield Example(page, text.count("\n", 0, block.start("text")) + 1, block["text"], output)


def generate_translation_unit() -> str:
    """Puts all examples in one file, because parsing the headers dominates the compile time of each."""
    includes = {"#include <string_view>"}
    namespaces = dispatch = ""
    for index, example in enumerate(find_examples()):
        includes.update(INCLUDE.findall(example.code))
        # In a namespace, `main` is an ordinary function, which has to return its value.
        code = MAIN.sub(r"\1return 0; }", INCLUDE.sub("", example.code))
        namespaces += f'namespace example_{index} {{\n#line {example.line} "{example.page}"\n{code}}}\n'
        if example.output is not None:
            dispatch += f'  if (location == "{example.location}") return example_{index}::main();\n'
    main = 'int main(int argc, char** argv) {\n  const std::string_view location = argc > 1 ? argv[1] : "";\n'
    return "\n".join([*sorted(includes), namespaces, main + dispatch + "  return 2;\n}\n"])


def extract_examples(source: str, depfile: str) -> None:
    Path(source).write_text(generate_translation_unit(), encoding="utf-8")
    # The directory is a dependency so that adding a page triggers a rebuild.
    inputs = [str(path).replace(" ", r"\ ") for path in [ROOT / "docs", *PAGES]]
    Path(depfile).write_text(f"{source}: {' '.join(inputs)}\n", encoding="utf-8")


def check_outputs(program: str) -> Iterator[str]:
    runnable = [example for example in find_examples() if example.output is not None]
    if not runnable:
        yield "no example has an output block"
    # Forcing io_uring would fail where it is disabled, and `auto` selects it wherever it is available.
    for backend in ("auto", "epoll"):
        for example in runnable:
            print(f"{example.location} on {backend}", flush=True)
            process = subprocess.run([program, example.location], env={**os.environ, "TACTUS_BACKEND": backend},
                                     timeout=60, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                                     check=False)
            if process.returncode != 0 or process.stdout != example.output:
                yield f"{example.location} on {backend}: exit status {process.returncode}, output:\n{process.stdout}"


def check_test_names() -> Iterator[str]:
    sources = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("*_test.cpp"))
    test_names = {".".join(test) for test in re.findall(r"^TEST(?:_[FP])?\((\w+),\s+(\w+)\)", sources, re.MULTILINE)}
    for page in PAGES:
        for name in re.findall(r"`(\w+Test\.\w+)`", page.read_text(encoding="utf-8")):
            if name not in test_names:
                yield f"{page.relative_to(ROOT)}: there is no test {name}"


def main() -> str | None:
    """Returns the error message, or None on success."""
    match sys.argv[1:]:
        case ["extract", source, depfile]:
            extract_examples(source, depfile)
            return None
        case ["check", program]:
            return "\n".join([*check_outputs(program), *check_test_names()]) or None
    return __doc__


if __name__ == "__main__":
    sys.exit(main())
